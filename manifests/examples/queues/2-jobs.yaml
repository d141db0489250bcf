# Gets 6 spot cores, 2 of them borrowed from the queue reports.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels: {kueue.x-k8s.io/queue-name: research}
spec:
  parallelism: 3
  completions: 3
  template:
    spec:
      restartPolicy: Never
      tolerations:
      - {key: karpenter.sh/capacity-type, value: spot, effect: NoSchedule}
      containers:
      - name: train
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 2}
---
# Does not tolerate spot, so it runs on demand.
apiVersion: batch/v1
kind: Job
metadata:
  name: export
  labels: {kueue.x-k8s.io/queue-name: research}
spec:
  parallelism: 1
  completions: 1
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: export
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 2}
---
# Fits neither flavor until one of the others ends.
apiVersion: batch/v1
kind: Job
metadata:
  name: tune
  labels: {kueue.x-k8s.io/queue-name: research}
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      tolerations:
      - {key: karpenter.sh/capacity-type, value: spot, effect: NoSchedule}
      containers:
      - name: tune
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 2}
