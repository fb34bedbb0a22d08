apiVersion: v2
name: fitout
description: Installs, watches, upgrades and removes Kubernetes addons with durable Temporal workflows
type: application
# `npm run generate` copies both from package.json.
version: 0.2.0
appVersion: 0.2.0
# The CRDs validate with CEL, which is stable from 1.29.
kubeVersion: '>=1.29.0-0'
keywords: [addons, operator, temporal]
annotations:
  licenses: Apache-2.0
