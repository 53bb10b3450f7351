global:
  scrape_interval: 15s

scrape_configs:
  # Compose gives a service's name the address of each of its replicas.
  - job_name: ciphermill
    dns_sd_configs:
      - names: [api, worker]
        type: A
        port: 9100
