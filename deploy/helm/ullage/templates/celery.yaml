{{- if and .Values.server.enabled .Values.celery.enabled }}
{{- range $component := list "worker" "beat" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ullage.metadata" (list $ $component (printf "-%s" $component)) | nindent 2 }}
spec:
  replicas: {{ ternary $.Values.celery.workerReplicas 1 (eq $component "worker") }}
  selector:
    matchLabels:
      {{- include "ullage.selector" (list $ $component) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ullage.selector" (list $ $component) | nindent 8 }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "ullage.pod" $ | nindent 6 }}
      containers:
        - name: {{ $component }}
          {{- include "ullage.container" $ | nindent 10 }}
          {{- if eq $component "worker" }}
          command: [ullage, worker, --concurrency, {{ $.Values.celery.workerConcurrency | quote }}]
          resources: {{ toJson $.Values.resources }}
          {{- else }}
          command: [ullage, beat]
          resources: { requests: { cpu: 10m, memory: 128Mi }, limits: { memory: 256Mi } }
          {{- end }}
{{- end }}
{{- end }}
