# Build an image that contains build/static/lockstat as /lockstat, and set its name below.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: lockstat
spec:
  selector:
    matchLabels:
      app: lockstat
  template:
    metadata:
      labels:
        app: lockstat
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9753"
    spec:
      hostPID: true # to see all of the node's tasks
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: lockstat
          image: lockstat:0.2.0
          command: ["/lockstat", "serve", "--listen", "0.0.0.0:9753"]
          # For the flight recorder, uncomment args and both stalls entries. Raise the memory limit to 512Mi, and for -u add the
          # capabilities SYS_PTRACE and DAC_READ_SEARCH.
          # args: ["-w", "--trigger", "1s", "--save-dir", "/stalls"]
          ports:
            - name: metrics
              containerPort: 9753
          readinessProbe:
            httpGet:
              path: /
              port: metrics
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              memory: 192Mi # includes the BPF maps, which grow with the number of CPUs
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: ["ALL"]
              add: ["BPF", "PERFMON", "SYSLOG"]
          volumeMounts:
            - name: cgroups
              mountPath: /sys/fs/cgroup
              readOnly: true
            # - name: stalls
            #   mountPath: /stalls
      volumes:
        - name: cgroups
          hostPath:
            path: /sys/fs/cgroup
        # - name: stalls
        #   hostPath:
        #     path: /var/lib/lockstat-stalls
        #     type: DirectoryOrCreate
