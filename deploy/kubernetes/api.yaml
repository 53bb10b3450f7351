apiVersion: apps/v1
kind: Deployment
metadata:
  name: ciphermill-api
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: ciphermill, app.kubernetes.io/component: api }
  template:
    metadata:
      labels: { app.kubernetes.io/name: ciphermill, app.kubernetes.io/component: api }
    spec:
      containers:
        - name: ciphermill
          args: [serve]
          ports:
            - { name: http, containerPort: 8000 }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 4Gi }
          lifecycle:
            # Requests go on arriving until every node has heard that the pod is stopping.
            preStop:
              exec: { command: [sleep, "10"] }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150 # a start may have to migrate the ledger
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 10
---
apiVersion: v1
kind: Service
metadata:
  name: ciphermill
spec:
  selector: { app.kubernetes.io/name: ciphermill, app.kubernetes.io/component: api }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ciphermill-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: ciphermill, app.kubernetes.io/component: api }
