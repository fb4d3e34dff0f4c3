apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: lastword-workspace
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
# Without this file in HOME, Ray's head asks cloud metadata addresses where it runs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lastword-ray-home
data:
  ray_bootstrap_config.yaml: "{}"
