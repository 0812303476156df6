apiVersion: apps/v1
kind: Deployment
metadata:
  name: firstlook
spec:
  replicas: 3
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: firstlook
      containers:
        - name: firstlook
          env:
            - name: FIRSTLOOK_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: firstlook-database, key: url }
          # Lets the Service drop the pod before it stops listening. Draining takes up to 25 s more.
          lifecycle:
            preStop:
              exec: { command: [sleep, "4"] }
