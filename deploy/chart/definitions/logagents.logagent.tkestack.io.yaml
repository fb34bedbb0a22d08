# Written by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: logagents.logagent.tkestack.io
spec:
  group: logagent.tkestack.io
  scope: Cluster
  names:
    kind: LogAgent
    listKind: LogAgentList
    plural: logagents
    singular: logagent
    shortNames:
      - loga
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Cluster
          type: string
          jsonPath: .spec.clusterName
        - name: Wanted
          type: string
          jsonPath: .spec.version
        - name: Version
          type: string
          jsonPath: .status.version
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Reason
          type: string
          jsonPath: .status.reason
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: TKEStack's logagent addon on one cluster.
          required:
            - spec
          x-kubernetes-validations:
            - rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
              message: metadata.name must be a DNS label
          properties:
            spec:
              type: object
              description: What is wanted.
              required:
                - clusterName
              properties:
                tenantID:
                  type: string
                  description: The TKEStack tenant. Fitout does not use it.
                  default: ""
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: tenantID is immutable
                clusterName:
                  type: string
                  description: A TKEStack Cluster or, where those are not served, a TargetCluster in the operator's namespace.
                  minLength: 1
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: clusterName is immutable
                version:
                  type: string
                  description: The version to run.
                  default: v1.0.0
            status:
              type: object
              description: What was last seen.
              default:
                phase: Initializing
                retryCount: 0
              properties:
                version:
                  type: string
                  description: The version that last passed its health check.
                phase:
                  type: string
                  description: Initializing, Reinitializing, Checking, Running, Upgrading or Failed.
                reason:
                  type: string
                  description: What is wrong, if anything is.
                retryCount:
                  type: integer
                  format: int32
                  description: The retries of the current change.
                lastReInitializingTimestamp:
                  type: string
                  description: When a change was last refused.
                  format: date-time
                  nullable: true
