{{- if .Values.server.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ullage.metadata" (list . "web" "") | nindent 2 }}
spec:
  {{- if .Values.celery.enabled }}
  replicas: {{ .Values.celery.webReplicas }}
  {{- else }}
  replicas: 1
  strategy: { type: Recreate } # the volume fits one pod at a time
  {{- end }}
  selector:
    matchLabels:
      {{- include "ullage.selector" (list . "web") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ullage.selector" (list . "web") | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "ullage.pod" . | nindent 6 }}
        {{- with .Values.cluster }}
        {{- include "ullage.step" (list $ "add-this-cluster" (list "cluster" "add" . "--replace")) | nindent 8 }}
        {{- end }}
        {{- range $index, $remote := .Values.remoteClusters }}
        {{- $add := list "cluster" "add" $remote.name "--replace" "--kubeconfig" (printf "/etc/ullage/clusters/%s/kubeconfig" $remote.name) }}
        {{- include "ullage.step" (list $ (printf "add-remote-%d" $index) $add) | nindent 8 }}
        {{- end }}
      containers:
        - name: web
          command: [ullage, serve, --bind, "0.0.0.0:8000"]
          {{- include "ullage.container" . | nindent 10 }}
          resources: {{ toJson .Values.resources }}
          ports: [{ name: http, containerPort: 8000 }]
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 150 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 10, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 10 }
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ullage.metadata" (list . "web" "") | nindent 2 }}
spec:
  selector:
    {{- include "ullage.selector" (list . "web") | nindent 4 }}
  ports: [{ name: http, port: 8000, targetPort: http }]
{{- if not (or .Values.celery.enabled .Values.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "ullage.metadata" (list . "web" "") | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep } # billing history cannot be collected again
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources: { requests: { storage: {{ .Values.persistence.size | quote }} } }
{{- end }}
{{- end }}
