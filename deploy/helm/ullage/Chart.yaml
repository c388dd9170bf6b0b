apiVersion: v2
name: ullage
description: Kubernetes capacity and chargeback
type: application
version: 0.1.0
appVersion: "0.1.0"
