{{- $url := urlParse .Values.url }}
{{- if and .Values.server.enabled .Values.ingress.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "ullage.metadata" (list . "web" "") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls: [{ hosts: [{{ $url.hostname | quote }}], secretName: {{ . | quote }} }]
  {{- end }}
  rules:
    - host: {{ required "an ingress needs `url`, such as https://ullage.example.com" $url.hostname | quote }}
      http:
        paths:
          - path: {{ $url.path | default "/" | quote }}
            pathType: Prefix
            backend: { service: { name: {{ include "ullage.name" . }}, port: { name: http } } }
{{- end }}
{{- if and .Values.server.enabled .Values.openshift.route }}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  {{- include "ullage.metadata" (list . "web" "") | nindent 2 }}
spec:
  host: {{ required "a Route needs `url`, such as https://ullage.apps.example.com" $url.hostname | quote }}
  {{- with trimSuffix "/" $url.path }}
  path: {{ . | quote }}
  {{- end }}
  to: { kind: Service, name: {{ include "ullage.name" . }} }
  port: { targetPort: http }
  tls: { termination: edge, insecureEdgeTerminationPolicy: Redirect }
{{- end }}
