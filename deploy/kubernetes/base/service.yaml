apiVersion: v1
kind: Service
metadata:
  name: firstlook
spec:
  ports:
    - { name: webhook, port: 8080, targetPort: webhook }
    - { name: metrics, port: 9090, targetPort: metrics }
