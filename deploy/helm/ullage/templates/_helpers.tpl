{{- define "ullage.name" -}}
{{ ternary .Release.Name (printf "%s-ullage" .Release.Name) (contains "ullage" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{/* Takes the root and a component's name. */}}
{{- define "ullage.selector" -}}
app.kubernetes.io/name: ullage
app.kubernetes.io/instance: {{ (index . 0).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* Takes the root, a component's name and a suffix for the object's name. */}}
{{- define "ullage.metadata" -}}
name: {{ include "ullage.name" (index . 0) }}{{ index . 2 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels:
  {{- include "ullage.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (index . 0).Release.Service }}
{{- end }}

{{/* Helm would write a number of seven digits from a values file with an exponent. */}}
{{- define "ullage.text" -}}
{{ ternary (toJson .) (toString .) (kindIs "float64" .) }}
{{- end }}

{{- define "ullage.image" -}}
{{- with .Values.image -}}
image: "{{ with .registry }}{{ . }}/{{ end }}{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ include "ullage.text" (.tag | default $.Chart.AppVersion) }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{- define "ullage.pullSecrets" -}}
imagePullSecrets:
  {{- range .Values.image.pullSecrets }}
  - name: {{ . | quote }}
  {{- else }} []
  {{- end }}
{{- end }}

{{- define "ullage.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
{{- end }}

{{/* All of a container that uses the database, but its name, command and resources. */}}
{{- define "ullage.container" -}}
{{ include "ullage.image" . }}
securityContext:
  {{- include "ullage.confined" . | nindent 2 }}
env:
  {{- range $name, $value := merge (dict) .Values.env (dict "ULLAGE_URL" .Values.url "ULLAGE_TIME_ZONE" .Values.timeZone) }}
  - { name: {{ $name }}, value: {{ include "ullage.text" $value | quote }} }
  {{- end }}
  {{- if .Values.prometheusSecret }}
  - { name: ULLAGE_PROMETHEUS_FILES_DIR, value: /etc/ullage/prometheus }
  {{- end }}
  {{- if .Values.celery.enabled }}
  {{- range list "ULLAGE_DATABASE_URL" "ULLAGE_REDIS_URL" "ULLAGE_SECRET_KEY" }}
  - name: {{ . }}
    valueFrom:
      secretKeyRef: { name: {{ required "celery.secret must name a Secret" $.Values.celery.secret | quote }}, key: {{ . }} }
  {{- end }}
  {{- end }}
{{- with .Values.envSecret }}
envFrom: [{ secretRef: { name: {{ . | quote }} } }]
{{- end }}
volumeMounts:
  - { name: data, mountPath: /data }
  - { name: tmp, mountPath: /tmp }
  {{- if .Values.prometheusSecret }}
  - { name: prometheus, mountPath: /etc/ullage/prometheus, readOnly: true }
  {{- end }}
  {{- range $index, $remote := .Values.remoteClusters }}
  - { name: remote-{{ $index }}, mountPath: /etc/ullage/clusters/{{ $remote.name }}, readOnly: true }
  {{- end }}
{{- end }}

{{/* The variables with which the agent and `ullage push` reach a server outside the cluster. */}}
{{- define "ullage.senderEnv" -}}
{{- if .Values.push.caSecret }}
- { name: SSL_CERT_FILE, value: /etc/ullage/ca/ca.crt }
{{- end }}
{{- range $name, $value := .Values.push.env }}
- { name: {{ $name }}, value: {{ include "ullage.text" $value | quote }} }
{{- end }}
{{- end }}

{{/* What the specs of all pods that may read the cluster share. */}}
{{- define "ullage.podSettings" -}}
serviceAccountName: {{ include "ullage.name" . }}
enableServiceLinks: false # they would set variables named ULLAGE_*
{{ include "ullage.pullSecrets" . }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
  {{- if not .Values.openshift.enabled }}
  runAsUser: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
{{- end }}

{{/* All but the containers of a pod that uses the database. It leaves `initContainers` open for more. */}}
{{- define "ullage.pod" -}}
{{ include "ullage.podSettings" . }}
volumes:
  - name: data
    {{- if .Values.celery.enabled }}
    emptyDir: {}
    {{- else }}
    persistentVolumeClaim: { claimName: {{ .Values.persistence.existingClaim | default (include "ullage.name" .) | quote }} }
    {{- end }}
  - { name: tmp, emptyDir: {} }
  {{- with .Values.prometheusSecret }}
  - { name: prometheus, secret: { secretName: {{ . | quote }} } }
  {{- end }}
  {{- range $index, $remote := .Values.remoteClusters }}
  - { name: remote-{{ $index }}, secret: { secretName: {{ $remote.secret | quote }} } }
  {{- end }}
initContainers:
  {{- include "ullage.step" (list . "migrate" (list "migrate")) | nindent 2 }}
{{- end }}

{{/* An init container. Takes the root, its name and the arguments of `ullage`. */}}
{{- define "ullage.step" -}}
- name: {{ index . 1 }}
  command: {{ prepend (index . 2) "ullage" | toJson }}
  {{- include "ullage.container" (index . 0) | nindent 2 }}
  resources: {{ toJson (index . 0).Values.resources }}
{{- end }}
