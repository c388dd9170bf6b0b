{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $name := printf "%s-agent" (include "ullage.name" .) }}
{{- $own := ternary (printf "http://%s:8000" (include "ullage.name" .)) .Values.push.server .Values.server.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ullage.metadata" (list . "agent" "-agent") | nindent 2 }}
automountServiceAccountToken: false # it never calls the API server
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "ullage.metadata" (list . "agent" "-agent") | nindent 2 }}
spec:
  updateStrategy: { type: RollingUpdate, rollingUpdate: { maxUnavailable: 10% } }
  selector:
    matchLabels:
      {{- include "ullage.selector" (list . "agent") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ullage.selector" (list . "agent") | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- include "ullage.pullSecrets" . | nindent 6 }}
      nodeSelector: {{ toJson $agent.nodeSelector }}
      tolerations: {{ toJson $agent.tolerations }}
      containers:
        - name: agent
          {{- include "ullage.image" . | nindent 10 }}
          command:
            - ullage
            - agent
            - --node=$(NODE_NAME)
            - --server={{ $agent.server | default $own | required "without the server, set agent.server" }}
            - --token-file=/etc/ullage/agent/token
            - --socket=/kubelet/pod-resources/kubelet.sock
            {{- if $agent.checkpoint }}
            - --checkpoint=/kubelet/cpu_manager_state
            {{- end }}
          env:
            - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            {{- include "ullage.senderEnv" . | nindent 12 }}
          resources:
            requests: { cpu: {{ $agent.cpuMillicores }}m, memory: {{ $agent.memory }} }
            limits: { memory: {{ $agent.memory }} }
          securityContext:
            {{- include "ullage.confined" . | nindent 12 }}
            runAsUser: 0 # the socket belongs to root
            seccompProfile: { type: RuntimeDefault }
            {{- if .Values.openshift.enabled }}
            seLinuxOptions: { type: spc_t }
            {{- end }}
          volumeMounts:
            - { name: token, mountPath: /etc/ullage/agent, readOnly: true }
            {{- if .Values.push.caSecret }}
            - { name: ca, mountPath: /etc/ullage/ca, readOnly: true }
            {{- end }}
            - name: kubelet
              readOnly: true
              {{- if $agent.checkpoint }}
              mountPath: /kubelet
              mountPropagation: HostToContainer # or the agent would keep other pods' volumes mounted
              {{- else }}
              mountPath: /kubelet/pod-resources
              {{- end }}
      volumes:
        - { name: token, secret: { secretName: {{ $agent.tokenSecret | quote }} } }
        {{- with .Values.push.caSecret }}
        - { name: ca, secret: { secretName: {{ . | quote }} } }
        {{- end }}
        # A folder, because a restarted kubelet makes a new socket.
        - name: kubelet
          hostPath: { path: {{ $agent.kubeletRoot }}{{ if not $agent.checkpoint }}/pod-resources{{ end }}, type: Directory }
{{- if .Values.openshift.enabled }}
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata: { name: {{ .Release.Namespace }}-{{ $name }} }
users: ["system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"]
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
allowPrivilegeEscalation: false
allowPrivilegedContainer: false
readOnlyRootFilesystem: true
requiredDropCapabilities: [ALL]
runAsUser: { type: RunAsAny }
seLinuxContext: { type: RunAsAny }
fsGroup: { type: RunAsAny }
supplementalGroups: { type: RunAsAny }
seccompProfiles: [runtime/default]
volumes: [hostPath, secret]
{{- end }}
{{- end }}
