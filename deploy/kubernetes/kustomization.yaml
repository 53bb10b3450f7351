# API processes and workers. Bring PostgreSQL, Redis and a bucket; docs/deploy.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - api.yaml
  - worker.yaml

patches:
  - path: pod.yaml
    target:
      kind: Deployment

images:
  - name: ciphermill
    newName: registry.example.com/ciphermill
    newTag: 0.1.0

configMapGenerator:
  - name: ciphermill
    literals:
      - CIPHERMILL_STORE_URL=s3://ciphermill
      - CIPHERMILL_METRICS_PORT=9100
      - AWS_REGION=us-east-1
