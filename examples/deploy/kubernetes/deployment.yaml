# For Kubernetes 1.30 or later. Push the image of ../Dockerfile to your registry, name it below, and then:
#
#   kubectl create secret generic toolcrib --from-literal=api-key=$(openssl rand -hex 32) \
#     --from-literal=console-token=$(openssl rand -hex 32) --from-literal=valkey-password=$(openssl rand -hex 32)
#   kubectl apply --filename examples/deploy/kubernetes
apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolcrib
spec:
  # No `replicas`, which the autoscaler sets.
  selector:
    matchLabels: {app.kubernetes.io/name: toolcrib}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: toolcrib}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: toolcrib}
      containers:
        - name: toolcrib
          image: registry.example.com/toolcrib:0.1.0
          ports:
            - {name: http, containerPort: 8080}
          env:
            # The name that clients use: the Service's, or your Ingress's.
            - {name: TOOLCRIB_PUBLIC_HOST, value: toolcrib}
            - name: TOOLCRIB_API_KEY
              valueFrom:
                secretKeyRef: {name: toolcrib, key: api-key}
            - name: TOOLCRIB_CONSOLE_TOKEN
              valueFrom:
                secretKeyRef: {name: toolcrib, key: console-token}
            - name: VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: {name: toolcrib, key: valkey-password}
            - {name: TOOLCRIB_STATE_URL, value: "redis://:$(VALKEY_PASSWORD)@toolcrib-valkey:6379"}
            # - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://otel-collector:4318"}
          # A new pod compiles its plugins before it is ready.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # SIGTERM closes the port, so it waits until the Service has stopped sending requests.
            preStop:
              sleep: {seconds: 10}
          # By default, each call that is running may take 256 MiB.
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/toolcrib, readOnly: true}
            - {name: home, mountPath: /var/lib/toolcrib}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: toolcrib}
        - name: home
          emptyDir: {sizeLimit: 2Gi}
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
