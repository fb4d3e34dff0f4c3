apiVersion: 1
providers:
  - name: lastword
    type: file
    options:
      path: /etc/grafana/dashboards
