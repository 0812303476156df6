apiVersion: apps/v1
kind: Deployment
metadata:
  name: firstlook
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      # No uid: the image has one, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: firstlook
          image: firstlook
          envFrom:
            - secretRef: { name: firstlook }
          env:
            - { name: FIRSTLOOK_CONFIG, value: /etc/firstlook/settings.toml }
            - { name: FIRSTLOOK_GITHUB__PRIVATE_KEY_FILE, value: /run/firstlook/app.pem }
            - { name: FIRSTLOOK_METRICS_LISTEN, value: "0.0.0.0:9090" }
            # The pages have no login. On loopback, only a port-forward reaches them.
            - { name: FIRSTLOOK_ADMIN_LISTEN, value: "127.0.0.1:8081" }
          ports:
            - { name: webhook, containerPort: 8080 }
            - { name: metrics, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: webhook }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: webhook }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: webhook }
            timeoutSeconds: 6
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { cpu: "2", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/firstlook, readOnly: true }
            - { name: key, mountPath: /run/firstlook, readOnly: true }
      volumes:
        - name: settings
          configMap: { name: firstlook }
        - name: key
          secret: { secretName: firstlook-key }
