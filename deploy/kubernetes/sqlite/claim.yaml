apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: firstlook
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 5Gi }
