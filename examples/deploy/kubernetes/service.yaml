apiVersion: v1
kind: Service
metadata:
  name: toolcrib
spec:
  selector: {app.kubernetes.io/name: toolcrib}
  ports:
    - {name: http, port: 8080, targetPort: http, appProtocol: http}
