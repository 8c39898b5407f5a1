# Two workers for a site whose files are on the volume claim "wordpress". See docs/operations.md.
#
#   kubectl create secret generic queuety-worker --from-literal=token="$(openssl rand -hex 24)"
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: queuety-worker
  labels:
    app.kubernetes.io/name: queuety-worker
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: queuety-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: queuety-worker
    spec:
      # Jobs get 25 s. A running event or action gets what is left of its own timeout, which is up to an hour by default.
      terminationGracePeriodSeconds: 3660
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 33 # www-data
        runAsGroup: 33
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          # Build the repository's Dockerfile, push it where the cluster can pull it, and name it here.
          image: example.invalid/queuety-worker:1
          args: [work]
          envFrom:
            # What the site's wp-config.php reads, such as WORDPRESS_DB_HOST and WORDPRESS_DB_PASSWORD.
            - secretRef:
                name: wordpress
          env:
            - name: QUEUETY_WORKER_PATH
              value: /var/www/html
            - name: QUEUETY_WORKER_QUEUE
              value: default
            - name: QUEUETY_WORKER_WORKERS
              value: "4"
            - name: QUEUETY_WORKER_LISTEN
              value: ":9180"
            - name: QUEUETY_WORKER_LISTEN_TOKEN
              valueFrom:
                secretKeyRef:
                  name: queuety-worker
                  key: token
          ports:
            - name: http
              containerPort: 9180
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 30
          # /healthz passes during a database outage. A restart then would lose the results that wait to be written.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # A rollout stops an old worker only once a new one is ready.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 250m
              memory: 512Mi
            limits:
              # Allow for the largest job in every slot: at this limit the whole container is killed.
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: site
              mountPath: /var/www/html
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: site
          persistentVolumeClaim:
            claimName: wordpress # ReadWriteMany, as the web server's pods mount it too
        - name: tmp
          emptyDir: {}
---
# For Prometheus to find each worker, and for: kubectl port-forward service/queuety-worker 9180
apiVersion: v1
kind: Service
metadata:
  name: queuety-worker
  labels:
    app.kubernetes.io/name: queuety-worker
spec:
  clusterIP: None
  # A worker that is not ready is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: queuety-worker
  ports:
    - name: http
      port: 9180
      targetPort: http
