global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Any gateway reports for all of them, so a server is one target.
  - job_name: lastword
    authorization:
      credentials_file: /run/secrets/lastword_api_key
    static_configs:
      - targets: [lastword:8000]
