apiVersion: 1
providers:
  - name: Ciphermill
    type: file
    options:
      path: /etc/grafana/dashboards
