apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: firstlook
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: firstlook
