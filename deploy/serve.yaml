# Lastword as a Ray Serve application, with no `lastword serve` process. See docs/cluster.md.
#
#   serve run deploy/serve.yaml       or       serve deploy deploy/serve.yaml
#
# Ray's head node must have the workspace, and these in the environment that it started with:
# LASTWORD_HOME, LASTWORD_REDIS, LASTWORD_API_KEY and LASTWORD_ADMIN_KEY.

# Gateways open the port themselves, so no proxy is in a request's path.
proxy_location: Disabled

controller_options:
  runtime_env:
    env_vars:
      RAY_SERVE_FORCE_STOP_UNHEALTHY_REPLICAS: "1"

applications:
  - name: lastword
    import_path: lastword.cli.serve_app:build
    route_prefix: null
    args:
      data: shop
      variants: []  # such as [semantic-lm=50, sasrec=50]; none resumes the stored config
      host: 0.0.0.0  # any but loopback needs both keys
      port: 8000
      gateway_replicas: 1
      # gateways_per_node: 1  # lets gateways leave the head; put your balancer before the nodes' ports
      retrieval_replicas: 1-4
      lm_replicas: 1-4
      # stage_cpus: 1
      # lm_gpus: 0.5
      # artifacts: s3://BUCKET/lastword  # without it, every node needs the workspace
