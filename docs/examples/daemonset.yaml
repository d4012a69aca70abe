# `make image` builds the image. Import it on each node, or push it to your registry and set its name below.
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
          image: localhost/lockstat:0.2.0
          command: ["/lockstat", "serve", "--listen", "0.0.0.0:9753"] # "--by", "pod" adds that label
          # For the flight recorder, uncomment args and both stalls entries, and raise the memory limit to 512Mi. For -u, also
          # add the capabilities SYS_PTRACE and DAC_READ_SEARCH, and uncomment appArmorProfile.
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
            # The runtime's default profile denies reading processes that have another profile, or none. Before Kubernetes
            # 1.30, annotate the pod with container.apparmor.security.beta.kubernetes.io/lockstat: unconfined.
            # appArmorProfile:
            #   type: Unconfined
            capabilities:
              drop: ["ALL"]
              add: ["BPF", "PERFMON", "SYSLOG"]
          volumeMounts:
            - name: cgroups
              mountPath: /sys/fs/cgroup
              readOnly: true
            - name: pods # the names of its folders are those of the pods
              mountPath: /var/log/pods
              readOnly: true
            - name: containers # likewise
              mountPath: /var/log/containers
              readOnly: true
            # - name: stalls
            #   mountPath: /stalls
      volumes:
        - name: cgroups
          hostPath:
            path: /sys/fs/cgroup
        - name: pods
          hostPath:
            path: /var/log/pods
        - name: containers
          hostPath:
            path: /var/log/containers
        # - name: stalls
        #   hostPath:
        #     path: /var/lib/lockstat-stalls
        #     type: DirectoryOrCreate
