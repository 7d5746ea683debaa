# Workers for the Dask Kubernetes operator, which gives each its DASK_SCHEDULER_ADDRESS and DASK_WORKER_NAME.
# Set the image, and put the store's credentials in the secret gcnflow-store. Flows then use
# DASK_SCHEDULER_ADDRESS=tcp://gcnflow-scheduler:8786 from pods labelled gcnflow/client: "true".
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: gcnflow
spec:
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: gcnflow:0.1.0
          args: [dask, scheduler, --no-dashboard]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: gcnflow
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard}
  worker:
    replicas: 2
    spec:
      containers:
        - name: worker
          image: gcnflow:0.1.0
          args: [gcnflow, worker, --processes, "1", --name, $(DASK_WORKER_NAME)]
          envFrom: [{secretRef: {name: gcnflow-store}}]
          resources:
            limits: {cpu: "4", memory: 16Gi}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskWorkerGroup
metadata:
  name: gcnflow-gpu
spec:
  cluster: gcnflow
  worker:
    replicas: 1
    spec:
      containers:
        - name: worker
          image: gcnflow:0.1.0
          args: [gcnflow, worker, --name, $(DASK_WORKER_NAME)]
          envFrom: [{secretRef: {name: gcnflow-store}}]
          resources:
            limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
---
# Whoever reaches a Dask port can run code on the workers.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gcnflow-dask
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: gcnflow}
  ingress:
    - from:
        - podSelector: {matchLabels: {dask.org/cluster-name: gcnflow}}
        - podSelector: {matchLabels: {gcnflow/client: "true"}}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: dask-operator}}
