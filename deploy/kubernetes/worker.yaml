apiVersion: apps/v1
kind: Deployment
metadata:
  name: ciphermill-worker
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: ciphermill, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: ciphermill, app.kubernetes.io/component: worker }
    spec:
      containers:
        - name: ciphermill
          args: [worker]
          resources:
            requests: { cpu: "2", memory: 8Gi }
            limits: { memory: 8Gi }
          # A worker's defaults are the whole node's cores and memory.
          env:
            - name: CIPHERMILL_THREADS
              valueFrom:
                resourceFieldRef: { resource: requests.cpu }
            - name: CIPHERMILL_MEMORY_BYTES # the limit, less the cache and the processes themselves
              value: "6442450944"
            - name: CIPHERMILL_CACHE_BYTES
              value: "1073741824"
          startupProbe:
            httpGet: { path: /metrics, port: metrics }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /metrics, port: metrics }
            timeoutSeconds: 10
---
# prometheus-adapter.yaml defines the metric. Without it, there are `minReplicas` workers.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: ciphermill-worker
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: ciphermill-worker }
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric: { name: ciphermill_backlog }
        target: { type: AverageValue, averageValue: "1" }
  behavior:
    # A burst of short jobs is over before a new worker could start.
    scaleUp:
      stabilizationWindowSeconds: 30
    scaleDown:
      stabilizationWindowSeconds: 300
