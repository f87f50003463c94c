# One instance, with no failover. To use a managed one instead, change TOOLCRIB_STATE_URL in deployment.yaml.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: toolcrib-valkey
spec:
  serviceName: toolcrib-valkey
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: toolcrib-valkey}
  template:
    metadata:
      labels: {app.kubernetes.io/name: toolcrib-valkey}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: valkey/valkey:9.1-alpine
          # This is no cache. If a write were lost or evicted, an approval that was used could serve again.
          command:
            - valkey-server
            - --dir
            - /data
            - --appendonly
            - "yes"
            - --appendfsync
            - always
            - --maxmemory
            - 512mb
            - --maxmemory-policy
            - noeviction
            - --requirepass
            - $(REDISCLI_AUTH)
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: toolcrib, key: valkey-password}
          ports:
            - {name: valkey, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: valkey}
          readinessProbe:
            exec:
              command: [valkey-cli, -e, ping]
            periodSeconds: 5
          # Rewriting its log can take as much memory again as its data.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 1280Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: toolcrib-valkey
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: toolcrib-valkey}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey}
---
# Whoever can write to Valkey can approve calls.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: toolcrib-valkey
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: toolcrib-valkey}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: toolcrib}
      ports:
        - {port: valkey}
