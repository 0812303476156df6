apiVersion: apps/v1
kind: Deployment
metadata:
  name: firstlook
spec:
  # One process owns the file. Catch-up finds the deliveries that a restart misses.
  replicas: 1
  strategy: { type: Recreate }
  template:
    spec:
      # Most volumes cannot be written without this. OpenShift sets its own, and refuses any other.
      # securityContext: { fsGroup: 65532 }
      containers:
        - name: firstlook
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: firstlook }
