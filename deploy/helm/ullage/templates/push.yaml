{{- if .Values.push.enabled }}
{{- $push := .Values.push }}
{{- if .Values.server.enabled }}{{ fail "push.enabled sends this cluster to another server, so set server.enabled=false" }}{{ end }}
{{- $server := required "push.enabled needs push.server, such as https://ullage.example.com" $push.server }}
{{- if not (or (hasPrefix "https://" $server) $push.allowHttp) }}{{ fail "push.server must start with https://, unless push.allowHttp is set" }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ullage.metadata" (list . "push" "-push") | nindent 2 }}
spec:
  replicas: 1
  strategy: { type: Recreate } # two senders would each undo the other's position
  selector:
    matchLabels:
      {{- include "ullage.selector" (list . "push") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ullage.selector" (list . "push") | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "ullage.podSettings" . | nindent 6 }}
      containers:
        - name: push
          {{- include "ullage.image" . | nindent 10 }}
          command:
            - ullage
            - push
            - --server={{ $server }}
            - --cluster={{ required "push.enabled needs `cluster`, its name on the server" .Values.cluster }}
            - --token-file=/etc/ullage/collector/token
            - --queue=/data/push.sqlite3
            - --queue-size={{ include "ullage.text" $push.queueSize }}
            {{- if $push.allowHttp }}
            - --allow-http
            {{- end }}
          env:
            - { name: ULLAGE_DATA_DIR, value: /data }
            {{- include "ullage.senderEnv" . | nindent 12 }}
          resources: {{ toJson $push.resources }}
          securityContext:
            {{- include "ullage.confined" . | nindent 12 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
            - { name: token, mountPath: /etc/ullage/collector, readOnly: true }
            {{- if $push.caSecret }}
            - { name: ca, mountPath: /etc/ullage/ca, readOnly: true }
            {{- end }}
      volumes:
        - name: data
          {{- with $push.existingClaim }}
          persistentVolumeClaim: { claimName: {{ . | quote }} }
          {{- else }}
          emptyDir: {}
          {{- end }}
        - { name: tmp, emptyDir: {} }
        - { name: token, secret: { secretName: {{ $push.tokenSecret | quote }} } }
        {{- with $push.caSecret }}
        - { name: ca, secret: { secretName: {{ . | quote }} } }
        {{- end }}
{{- end }}
