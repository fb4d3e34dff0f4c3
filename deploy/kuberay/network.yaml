# Send traffic here. It reaches each pod whose gateway answers.
apiVersion: v1
kind: Service
metadata:
  name: lastword
spec:
  selector:
    app.kubernetes.io/part-of: lastword
    # KubeRay sets this on workers, which are ready only with a gateway, and on the head while
    # its gateway answers /-/healthz.
    ray.io/serve: "true"
  ports:
    - {name: http, port: 8000, targetPort: 8000}
---
# Whoever reaches Ray's ports can run code in these pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lastword
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/part-of: lastword
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8000
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/part-of: lastword
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: default  # where the KubeRay operator runs
          podSelector:
            matchLabels:
              app.kubernetes.io/component: kuberay-operator
