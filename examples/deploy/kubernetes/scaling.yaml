apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: toolcrib
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: toolcrib}
  minReplicas: 3
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # A new pod is busy compiling, which must not call for yet another.
    scaleUp: {stabilizationWindowSeconds: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toolcrib
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: toolcrib}
