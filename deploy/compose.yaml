# docs/setup.md makes the two files in ~/.config/firstlook.
name: firstlook

services:
  firstlook:
    image: firstlook
    pull_policy: build
    build:
      context: ..
      dockerfile: deploy/Containerfile
    restart: unless-stopped
    stop_grace_period: 30s
    env_file: ${HOME}/.config/firstlook/env
    environment:
      FIRSTLOOK_GITHUB__PRIVATE_KEY_FILE: /run/secrets/app.pem
      FIRSTLOOK_ADMIN_LISTEN: 0.0.0.0:8081
      # FIRSTLOOK_CONFIG: /etc/firstlook/settings.toml
    secrets: [app.pem]
    ports:
      - "8080:8080"
      # The pages have no login, so they stay on the host's loopback.
      - "127.0.0.1:8081:8081"
    volumes:
      - data:/data
      # - ./settings.toml:/etc/firstlook/settings.toml:ro
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

secrets:
  app.pem:
    file: ${HOME}/.config/firstlook/app.pem

volumes:
  data:
