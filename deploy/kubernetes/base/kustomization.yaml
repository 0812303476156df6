# Apply ../sqlite or ../postgresql. docs/setup.md makes the secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml]
labels:
  - pairs:
      app.kubernetes.io/name: firstlook
    includeSelectors: true
images:
  - name: firstlook
    newName: REGISTRY/OWNER/firstlook
    newTag: v0.2.0
configMapGenerator:
  - name: firstlook
    files: [settings.toml]
