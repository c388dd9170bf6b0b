# Build the image from the Dockerfile and push it to a registry that the cluster can reach.
image:
  registry: "" # such as a mirror, registry.example.com/tools
  repository: ullage
  tag: "" # default: the chart's appVersion
  digest: "" # wins over the tag
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

# The address that people open. A path in it becomes the path prefix. Not needed for a port-forward.
url: ""
timeZone: UTC
env: {} # any other ULLAGE_* setting
envSecret: "" # a Secret with more of them, such as ULLAGE_OIDC_CLIENT_SECRET; the three above win

# The name of the cluster that Ullage runs in. Empty reads only remote ones, and grants nothing here.
cluster: in-cluster
# Each Secret holds a kubeconfig under the key `kubeconfig`; see deploy/remote.
remoteClusters: []
#  - {name: edge, secret: edge-kubeconfig}
# A Secret with the credentials and CA of a Prometheus. Its keys become files in /etc/ullage/prometheus.
prometheusSecret: ""

# The embedded database. Its claim outlives `helm uninstall`.
persistence:
  size: 10Gi
  storageClass: "" # block storage: SQLite is not safe on NFS
  existingClaim: ""

# Postgres and Celery in place of the embedded database.
celery:
  enabled: false
  secret: "" # a Secret with ULLAGE_DATABASE_URL, ULLAGE_REDIS_URL and ULLAGE_SECRET_KEY
  webReplicas: 2
  workerReplicas: 1
  workerConcurrency: 2 # clusters at a time, for each worker

resources: # of the server and of each worker
  requests: { cpu: 100m, memory: 512Mi }
  limits: { memory: 1Gi }
nodeSelector: {}
tolerations: []
podAnnotations: {}
serviceAccountAnnotations: {} # such as eks.amazonaws.com/role-arn, to read a bucket of bills

ingress: # takes its host and path from `url`
  enabled: false
  className: ""
  annotations: {} # for pushed clusters, allow 32 MiB: nginx.ingress.kubernetes.io/proxy-body-size: 32m
  tlsSecret: ""

openshift:
  enabled: false # leaves the user to OpenShift, and adds an SCC for the agent alone
  route: false # takes its host and path from `url`

server:
  enabled: true # false installs only the agent or `push`, in a remote cluster

# Sends this cluster, under the name in `cluster`, to a server elsewhere; see docs/push.md.
push:
  enabled: false
  server: "" # such as https://ullage.example.com
  tokenSecret: ullage-collector # its key `token` holds the output of `ullage token create --role collector`
  allowHttp: false
  caSecret: "" # its key `ca.crt` holds the private authority of the server. The agent uses it too.
  env: {} # such as HTTPS_PROXY and NO_PROXY. The agent gets them too.
  queueSize: 256Mi
  existingClaim: "" # for the queue, with room for twice its size. Without one it ends with the pod.
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 768Mi }

agent:
  enabled: false
  tokenSecret: ullage-agent # its key `token` holds the output of `ullage token create --role agent`
  server: "" # default: this release's Service, or push.server
  kubeletRoot: /var/lib/kubelet
  # Also reads cpu_manager_state. That mounts the kubelet's whole folder, which holds every pod's secrets.
  checkpoint: false
  cpuMillicores: 10 # never a whole CPU, and no limit, so the agent cannot be pinned itself
  memory: 96Mi
  nodeSelector: { kubernetes.io/os: linux }
  tolerations: [{ operator: Exists }]
