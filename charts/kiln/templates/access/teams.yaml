{{- if .Values.access.teams }}
# What the plugin reads in a team's namespaces, to find pods and to explain them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kiln.clusterMetadata" (list . "inspector") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [""], resources: [pods, services], verbs: [get, list]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets], verbs: [get, list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list]}
  - {apiGroups: [kiln.dev], resources: [profilingpolicies, profilecaptures], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kiln.clusterMetadata" (list . "capturer") | nindent 2 }}
rules:
  - {apiGroups: [kiln.dev], resources: [profilecaptures], verbs: [get, create, patch, delete]}
---
# Both ways to the collector, and what `why` reads here.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "kiln.metadata" (list . "connector") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["kiln-collector:7070", "https:kiln-collector:7070"]
    verbs: [get, create]
  - {apiGroups: [""], resources: [services], resourceNames: [kiln-collector], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  {{- if not .Values.collector.clickhouse.url }}
  - {apiGroups: [""], resources: [pods/portforward], resourceNames: [kiln-collector-0], verbs: [get, create]}
  {{- else if .Values.access.teamsForwardToAnyPod }}
  # A Deployment's pods have no names that a rule could list.
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  {{- end }}
  - {apiGroups: [kiln.dev], resources: [profilingpolicies], verbs: [list]}
{{- end }}

{{- range $team := .Values.access.teams }}
{{- $name := print "kiln-team-" $team.name }}
{{- $home := first $team.namespaces }}
{{- $account := list (dict "kind" "ServiceAccount" "name" $name "namespace" $home) }}
{{- $members := (include "kiln.people" $team | fromJson).subjects }}
{{- if not $members }}
{{- fail (printf "access.teams: the team %s needs users or groups" $team.name) }}
{{- end }}
{{- $callers := concat $account (ternary list $members (empty ($.Values.access.oidc).issuer)) }}
{{- $roles := dict "reader" $callers "inspector" $members }}
{{- if dig "write" true $team }}
{{- $_ := set $roles "writer" $callers }}
{{- end }}
{{- if dig "capture" true $team }}
{{- $_ := set $roles "capturer" $members }}
{{- end }}
{{- if dig "policies" true $team }}
{{- $_ := set $roles "policy-editor" $members }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote $home }}
  labels:
    {{- include "kiln.labels" (list $ "access") | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-token
  namespace: {{ quote $home }}
  labels:
    {{- include "kiln.labels" (list $ "access") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [{{ $name }}], verbs: [create]}
{{- include "kiln.grant" (dict "root" $ "name" (print $name "-token") "namespace" $home "roleKind" "Role" "role" (print $name "-token") "subjects" $members) }}
{{- include "kiln.grant" (dict "root" $ "name" (print $name "-connector") "namespace" $.Release.Namespace "roleKind" "Role" "role" "kiln-connector" "subjects" $members) }}
---
# It grants nothing. The plugin reads a user's rules here to find their teams' accounts.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-member
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "kiln.labels" (list $ "access") | nindent 4 }}
rules:
  - apiGroups: [kiln.dev]
    resources:
      {{- range uniq $team.namespaces }}
      - teams/{{ . }}
      {{- end }}
    resourceNames: [{{ $home }}/{{ $name }}]
    verbs: [use]
{{- include "kiln.grant" (dict "root" $ "name" (print $name "-member") "namespace" $.Release.Namespace "roleKind" "Role" "role" (print $name "-member") "subjects" $members) }}
{{- range $namespace := uniq $team.namespaces }}
{{- /* A policy in Kiln's namespace may reach every other. */}}
{{- range $role, $subjects := ternary (omit $roles "policy-editor") $roles (eq $namespace $.Release.Namespace) }}
{{- include "kiln.grant" (dict "root" $ "name" (print $name "-" $role) "namespace" $namespace "role" (print "kiln-" $role) "subjects" $subjects) }}
{{- end }}
{{- end }}
{{- end }}
