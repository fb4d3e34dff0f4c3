# Lastword on KubeRay. It needs the Secret, volume and dataset that docs/cluster.md lists.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: lastword
spec:
  serveConfigV2: |
    proxy_location: Disabled
    applications:
      - name: lastword
        import_path: lastword.cli.serve_app:build
        route_prefix: null
        args:
          data: shop
          host: 0.0.0.0
          port: 8000
          gateway_replicas: 3
          gateways_per_node: 1
          retrieval_replicas: 1-4
          lm_replicas: 1-4
          stage_cpus: 1
          artifacts: s3://BUCKET/lastword
          # lm_gpus: 0.5  # puts the LM on the `gpu` group
  rayClusterConfig:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # keeps the stages off the head's cores
      template:
        metadata:
          # Leave app.kubernetes.io/name to KubeRay: `lastword-head-svc` selects its own value.
          labels:
            app.kubernetes.io/part-of: lastword
            app.kubernetes.io/component: head
        spec:
          securityContext: &user
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            fsGroup: 1000
          affinity:
            # During an upgrade two head pods share the volume, which one machine mounts.
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels:
                      app.kubernetes.io/part-of: lastword
                      app.kubernetes.io/component: head
          containers:
            - name: ray-head
              image: lastword:cpu
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              envFrom:
                - secretRef: {name: lastword}
                - secretRef: {name: lastword-bucket}
              env:
                - {name: HOME, value: /scratch}
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: "http://127.0.0.1:1"}
                - {name: RAY_SERVE_FORCE_STOP_UNHEALTHY_REPLICAS, value: "1"}
              resources:
                requests: {cpu: "3", memory: 6Gi}
                limits: {memory: 6Gi}
              # These ask Ray and not Lastword, which KubeRay deploys only once the pod is ready.
              # The Service takes the pod in when the gateways answer.
              readinessProbe:
                httpGet: &ray-is-up {path: /api/healthz, port: 52365}
                periodSeconds: 5
                timeoutSeconds: 5
              livenessProbe: &stays-up
                httpGet: *ray-is-up
                initialDelaySeconds: 60
                periodSeconds: 10
                timeoutSeconds: 5
                failureThreshold: 12
              volumeMounts:
                - {name: workspace, mountPath: /data}
                - {name: scratch, mountPath: /scratch}
                - name: ray-home
                  mountPath: /scratch/ray_bootstrap_config.yaml
                  subPath: ray_bootstrap_config.yaml
          volumes:
            - {name: workspace, persistentVolumeClaim: {claimName: lastword-workspace}}
            - {name: scratch, emptyDir: {}}
            - {name: ray-home, configMap: {name: lastword-ray-home}}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 4
        rayStartParams: {}
        template:
          metadata: &worker-labels
            labels:
              app.kubernetes.io/part-of: lastword
              app.kubernetes.io/component: worker
          spec:
            securityContext: *user
            containers:
              - name: ray-worker
                image: lastword:cpu
                ports: &worker-ports
                  - {name: serve, containerPort: 8000}
                envFrom: &bucket-secret
                  - secretRef: {name: lastword-bucket}
                env: &worker-env
                  - {name: HOME, value: /scratch}
                  - {name: XDG_CACHE_HOME, value: /scratch/cache}
                  - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                resources:
                  requests: {cpu: "2", memory: 6Gi}
                  limits: {cpu: "2", memory: 6Gi}
                # A pod without a gateway stays out of the Service, and runs stages all the same.
                readinessProbe: &has-a-gateway
                  httpGet: {path: /healthz, port: 8000}
                  periodSeconds: 2
                  timeoutSeconds: 4
                livenessProbe: *stays-up
                volumeMounts: &worker-mounts
                  - {name: scratch, mountPath: /scratch}
            volumes: &worker-volumes
              - {name: scratch, emptyDir: {}}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        rayStartParams: {}
        template:
          metadata: *worker-labels
          spec:
            securityContext: *user
            containers:
              - name: ray-worker
                image: lastword:gpu
                ports: *worker-ports
                envFrom: *bucket-secret
                env: *worker-env
                resources:
                  requests: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
                readinessProbe: *has-a-gateway
                livenessProbe: *stays-up
                volumeMounts: *worker-mounts
            volumes: *worker-volumes
