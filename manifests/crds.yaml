# Rendered from charts/kiln by `make manifests`. Change the chart, not this file.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: profilecaptures.kiln.dev
  labels:
    app.kubernetes.io/name: kiln
spec:
  group: kiln.dev
  scope: Namespaced
  names:
    kind: ProfileCapture
    listKind: ProfileCaptureList
    plural: profilecaptures
    singular: profilecapture
    shortNames: [pcap]
    categories: [kiln]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Kind, type: string, jsonPath: .spec.target.kind}
        - {name: Target, type: string, jsonPath: .spec.target.name}
        - {name: Pods, type: integer, jsonPath: .status.podCount}
        - {name: Frequency, type: integer, jsonPath: .status.frequency}
        - {name: Duration, type: string, jsonPath: .spec.duration}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Selector, type: string, priority: 1, jsonPath: .status.selector}
        - {name: Message, type: string, priority: 1, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          description: Profiles some pods of its namespace at a high rate, once.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.target) != has(self.selector)
                  message: give either target or selector
                - rule: >-
                    has(self.target) == has(oldSelf.target) && (!has(self.target) || self.target == oldSelf.target) &&
                    has(self.selector) == has(oldSelf.selector) && (!has(self.selector) || self.selector == oldSelf.selector) &&
                    has(self.containers) == has(oldSelf.containers) && (!has(self.containers) || self.containers == oldSelf.containers) &&
                    self.frequency == oldSelf.frequency &&
                    self.types == oldSelf.types &&
                    self.duration == oldSelf.duration &&
                    self.warmup == oldSelf.warmup
                  message: only cancel and ttl can be changed; create another capture
              properties:
                target:
                  description: A pod, or the workload or Service whose running pods to profile.
                  type: object
                  required: [kind, name]
                  properties:
                    kind:
                      type: string
                      enum: [Pod, Deployment, StatefulSet, DaemonSet, ReplicaSet, Job, CronJob, Service]
                    name:
                      type: string
                      maxLength: 253
                      pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
                selector:
                  description: The running pods to profile, by label.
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
                frequency:
                  description: Samples a second on each CPU, up to the administrator's cap.
                  type: integer
                  default: 999
                  minimum: 1
                  maximum: 10000
                types:
                  description: What the agent samples.
                  type: array
                  default: [cpu]
                  minItems: 1
                  maxItems: 3
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    maxLength: 6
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
                duration:
                  description: How long to sample.
                  type: string
                  default: 30s
                  maxLength: 32
                  pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$'
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('1s') && duration(self) <= duration('1h')
                      message: must be from 1s to 1h, such as 30s
                warmup:
                  description: How long to wait before sampling.
                  type: string
                  default: 0s
                  maxLength: 32
                  pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$'
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('0s') && duration(self) <= duration('1h')
                      message: must be from 0s to 1h, such as 10s
                ttl:
                  description: How long this object stays once the capture has ended. The profile outlasts it.
                  type: string
                  default: 1h
                  maxLength: 32
                  pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$'
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('1s') && duration(self) <= duration('720h')
                      message: must be from 1s to 720h, such as 1h
                cancel:
                  description: Ends the capture and keeps this object. Deleting the object ends it too.
                  type: boolean
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                phase:
                  type: string
                  enum: [Pending, WarmingUp, Running, Collecting, Completed, Failed, Cancelled]
                reason: {type: string}
                message: {type: string}
                selector:
                  description: Selects the result, also a partial one, in any query.
                  type: string
                frequency:
                  description: The rate in effect, after the administrator's cap.
                  type: integer
                startTime:
                  description: When sampling starts.
                  type: string
                  format: date-time
                endTime:
                  description: When sampling is planned to end.
                  type: string
                  format: date-time
                completionTime: {type: string, format: date-time}
                podCount: {type: integer}
                pods:
                  type: array
                  maxItems: 100
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      uid: {type: string}
                      node: {type: string}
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
---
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
