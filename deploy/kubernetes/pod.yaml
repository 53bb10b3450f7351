# What the API's pods and the workers' have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9100"
    spec:
      automountServiceAccountToken: false
      # A Service named ciphermill would otherwise set CIPHERMILL_PORT to an address.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # longer than CIPHERMILL_DRAIN_S
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: ciphermill
          image: ciphermill
          envFrom:
            - configMapRef: { name: ciphermill }
            - secretRef: { name: ciphermill }
          ports:
            - { name: metrics, containerPort: 9100 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: staging, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: staging, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
