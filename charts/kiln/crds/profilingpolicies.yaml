apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: profilingpolicies.kiln.dev
  labels:
    app.kubernetes.io/name: kiln
spec:
  group: kiln.dev
  scope: Namespaced
  names:
    kind: ProfilingPolicy
    listKind: ProfilingPolicyList
    plural: profilingpolicies
    singular: profilingpolicy
    shortNames: [ppol]
    categories: [kiln]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Frequency, type: integer, jsonPath: .status.frequency}
        - {name: Types, type: string, jsonPath: .spec.types}
        - {name: Matched, type: integer, jsonPath: .status.matchedPods}
        - {name: Active, type: integer, jsonPath: .status.activePods}
        - {name: Priority, type: integer, jsonPath: .spec.priority}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          priority: 1
          jsonPath: '.status.conditions[?(@.type=="Ready")].message'
      schema:
        openAPIV3Schema:
          description: Says which pods Kiln profiles, and how. One policy applies to a pod.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              default: {}
              properties:
                selector:
                  description: The pods to profile, by label. All of them by default.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 64
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                    matchExpressions:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                            message: In and NotIn need values; Exists and DoesNotExist take none
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                          operator:
                            type: string
                            enum: [In, NotIn, Exists, DoesNotExist]
                          values:
                            type: array
                            maxItems: 256
                            items:
                              type: string
                              maxLength: 63
                namespaceSelector:
                  description: >-
                    The namespaces to look in, by label; {} is all of them. Without it, the policy's
                    own. Only a policy in Kiln's namespace may have one.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 64
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                    matchExpressions:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                            message: In and NotIn need values; Exists and DoesNotExist take none
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                          operator:
                            type: string
                            enum: [In, NotIn, Exists, DoesNotExist]
                          values:
                            type: array
                            maxItems: 256
                            items:
                              type: string
                              maxLength: 63
                priority:
                  description: Where policies overlap, the highest priority applies.
                  type: integer
                  default: 0
                  minimum: -1000000
                  maximum: 1000000
                frequency:
                  description: Samples a second on each CPU, up to the administrator's cap.
                  type: integer
                  default: 49
                  minimum: 1
                  maximum: 10000
                types:
                  description: What the agent samples. With [] and no scrape, the pods are not profiled.
                  type: array
                  default: [cpu]
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    enum: [cpu, wall, offcpu]
                containers:
                  description: The containers to sample, by name. All of them by default.
                  type: array
                  maxItems: 64
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    maxLength: 63
                    pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                podLabels:
                  description: Pod labels to copy to the profiles. example.com/team becomes example_com_team.
                  type: array
                  maxItems: 32
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    maxLength: 128
                    pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                scrape:
                  description: /debug/pprof endpoints to read, on each pod's own IP.
                  type: array
                  maxItems: 8
                  items:
                    type: object
                    required: [port]
                    properties:
                      port:
                        description: A number, or the name of a container's port.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 65535
                        maxLength: 15
                        pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                      scheme:
                        type: string
                        default: http
                        enum: [http, https]
                      path:
                        description: The path above heap, goroutine and the rest.
                        type: string
                        default: /debug/pprof
                        maxLength: 256
                        pattern: '^/[A-Za-z0-9/._~-]*$'
                      profiles:
                        type: array
                        default: [heap, allocs, goroutine, mutex, block]
                        minItems: 1
                        x-kubernetes-list-type: set
                        items:
                          type: string
                          enum: [heap, allocs, goroutine, mutex, block, cpu]
                      interval:
                        description: The time between scrapes.
                        type: string
                        default: 30s
                        maxLength: 32
                        pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$'
                        x-kubernetes-validations:
                          - rule: duration(self) >= duration('1s') && duration(self) <= duration('1h')
                            message: must be from 1s to 1h, such as 30s
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                matchedPods:
                  description: Pods that the policy selects, less those that have ended or opt out.
                  type: integer
                activePods:
                  description: Matched pods that no other policy takes over.
                  type: integer
                frequency:
                  description: The rate in effect, after the administrator's cap.
                  type: integer
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
