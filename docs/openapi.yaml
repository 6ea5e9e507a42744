openapi: 3.1.0
info:
  title: Kiln collector
  version: v1
  description: api.md explains these routes, and live.md the messages of /api/v1/live.
servers:
  - url: http://127.0.0.1:7070
security: [{}, {kilnToken: []}, {bearer: []}, {basic: []}]

paths:
  /api/v1/query:
    get:
      operationId: query
      summary: Merge all matching profiles
      parameters:
        - &query {$ref: "#/components/parameters/query"}
        - &id {$ref: "#/components/parameters/id"}
        - &from {$ref: "#/components/parameters/from"}
        - &to {$ref: "#/components/parameters/to"}
        - &type {$ref: "#/components/parameters/type"}
        - &heaviest {$ref: "#/components/parameters/heaviest"}
        - &max_profiles {$ref: "#/components/parameters/max_profiles"}
        - &revision {$ref: "#/components/parameters/revision"}
        - &show {$ref: "#/components/parameters/show"}
        - &hide {$ref: "#/components/parameters/hide"}
        - &show_from {$ref: "#/components/parameters/show_from"}
        - &hide_frames {$ref: "#/components/parameters/hide_frames"}
        - &by {$ref: "#/components/parameters/by"}
        - &shape {$ref: "#/components/parameters/shape"}
        - &function {$ref: "#/components/parameters/function"}
        - &max_nodes {$ref: "#/components/parameters/max_nodes"}
        - &focus {$ref: "#/components/parameters/focus"}
        - &limit {$ref: "#/components/parameters/limit"}
        - name: format
          in: query
          schema: {enum: [flamegraph, top, tree, pprof, folded, html, svg, speedscope, csv, kiln], default: flamegraph}
        - name: sort
          in: query
          schema: {enum: [self, total], default: self}
        - name: sample_labels
          in: query
          description: Keeps labels such as `thread`. The default is true for pprof and kiln.
          schema: {type: boolean}
      responses:
        "200":
          description: A view, or a file.
          headers: &summary
            X-Kiln-Summary:
              description: With a file, its type, total, range and warnings as JSON.
              schema: {type: string}
          content:
            application/json:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/Merge"
                  - {type: object, description: A speedscope file., required: [$schema, profiles]}
            application/octet-stream: {}
            image/svg+xml: {}
            text/html: {}
            text/csv: {}
            text/plain: {}
        default: &error {$ref: "#/components/responses/Error"}

  /api/v1/diff:
    get:
      operationId: diff
      summary: Compare two merges
      parameters: [
        *query, *id, *from, *to, *type, *heaviest, *max_profiles, *revision,
        *show, *hide, *show_from, *hide_frames, *by, *shape, *function, *max_nodes, *focus, *limit,
        {name: base_query, in: query, schema: {type: string}, example: '{pod="web-1"}'},
        {name: base_id, in: query, schema: {type: array, items: {type: string}}},
        {name: base_from, in: query, schema: {type: string}, example: now-2h},
        {name: base_to, in: query, schema: {type: string}, example: now-1h},
        {name: previous, in: query, schema: {type: boolean, default: false}},
        {name: normalize, in: query, schema: {enum: [pod, total, share], default: pod}},
        {name: format, in: query, schema: {enum: [top, flamegraph, html, svg], default: top}},
      ]
      responses:
        "200":
          description: Functions ranked by change.
          headers: *summary
          content:
            application/json: {schema: {$ref: "#/components/schemas/Diff"}}
            image/svg+xml: {}
            text/html: {}
        default: *error

  /api/v1/timeline:
    get:
      operationId: timeline
      summary: Usage over time
      parameters: [
        *query, *id, *from, *to, *type, *heaviest, *max_profiles, *revision,
        *show, *hide, *show_from, *hide_frames,
        &step {name: step, in: query, description: A multiple of 10s., schema: {type: string}, example: 1m},
        &points {name: points, in: query, schema: {type: integer, minimum: 0, maximum: 10000, default: 200}},
        &group_by {name: group_by, in: query, description: A label., schema: {type: string}, example: pod},
        &lines {name: limit, in: query, description: Lines; 0 is all., schema: {type: integer, minimum: 0, default: 20}, example: 1},
      ]
      responses: &timeline
        "200":
          description: A rate for each step.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Timeline"}}
        default: *error

  /api/v1/history:
    get:
      operationId: history
      summary: One function's usage over time
      parameters: [
        *query, *id, *from, *to, *type, *heaviest, *max_profiles, *revision,
        *show, *hide, *show_from, *hide_frames, *step, *points, *group_by, *lines,
        {name: function, in: query, required: true, schema: {type: string}, example: main},
        {name: measure, in: query, schema: {enum: [total, self], default: total}},
      ]
      responses: *timeline

  /api/v1/ranking:
    get:
      operationId: ranking
      summary: A label's values, ranked by cost
      parameters: [
        *query, *id, *from, *to, *type, *heaviest, *max_profiles, *revision,
        *show, *hide, *show_from, *hide_frames, *limit,
        {name: group_by, in: query, schema: {type: string, default: service}},
      ]
      responses:
        "200":
          description: The costliest first.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Ranking"}}
        default: *error

  /api/v1/labels:
    get:
      operationId: labels
      summary: Label names, or one label's values
      parameters: [
        *query, *id, *from, *to,
        {name: name, in: query, schema: {type: string}, example: pod},
        {name: prefix, in: query, schema: {type: string}, example: po},
        {name: limit, in: query, description: 0 is all., schema: {type: integer, minimum: 0, default: 1000}},
      ]
      responses:
        "200":
          description: Sorted.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Labels"}}
        default: *error

  /api/v1/types:
    get:
      operationId: types
      summary: The profile types that match
      parameters: [*query, *id, *from, *to]
      responses:
        "200":
          description: By name.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Types"}}
        default: *error

  /api/v1/settled:
    get:
      operationId: settled
      summary: The time up to which the matching profiles have all arrived
      parameters: [*query, {name: type, in: query, description: By default every type., schema: {type: string}}]
      responses:
        "200":
          description: A range that ends there gives the same answer later.
          content:
            application/json:
              schema: {type: object, required: [settled], additionalProperties: false, properties: {settled: {type: string, format: date-time}}}
        default: *error

  /api/v1/profiles:
    get:
      operationId: listProfiles
      summary: The stored profiles that match
      parameters: [
        *query, *id, *from, *to, *type, *heaviest, *max_profiles, *revision,
        {name: limit, in: query, description: 0 is the maximum., schema: {type: integer, minimum: 0, maximum: 100000, default: 100}},
      ]
      responses:
        "200":
          description: Newest first.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Profiles"}}
        default: *error
    post:
      operationId: upload
      summary: Import a file
      parameters:
        - {name: label, in: query, schema: {type: array, items: {type: string}}, example: [service=batch]}
        - {name: type, in: query, description: "What folded stacks count, as NAME or NAME:UNIT.", schema: {type: string}}
      requestBody:
        required: true
        description: A profile in any format that Kiln reads, gzipped or not.
        content:
          application/octet-stream: {}
      responses:
        "200":
          description: It is durable, and can be found with this.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Import"}}
        default: *error

  /api/v1/status:
    get:
      operationId: status
      summary: The store, the agents and live streams
      responses:
        "200":
          description: A caller who is limited to some namespaces gets less.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Status"}}
        default: *error

  /api/v1/caller:
    get:
      operationId: caller
      summary: Who holds the token, and where they may read and write
      responses:
        "200":
          description: Any valid token gets this, also one with no rights.
          content:
            application/json:
              schema:
                type: object
                required: [id, name, groups, read, write]
                properties:
                  id: {type: string, description: The same for all of a user's tokens. Empty with no access control.}
                  name: {type: [string, "null"], description: The user's name in RBAC.}
                  groups: {type: array, items: {type: string}}
                  read: &namespaces {type: [array, "null"], items: {type: string}, description: Namespaces; null is all.}
                  write: *namespaces
        default: *error

  /api/v1/backup:
    get:
      operationId: backup
      summary: The embedded store at this moment, for a caller who may read and write all namespaces
      responses:
        "200":
          description: A tar archive. It is whole only if its last member is `contents`.
          content:
            application/x-tar: {}
        default: *error

  /api/v1/live:
    get:
      operationId: live
      summary: A WebSocket of subscriptions
      responses:
        "101": {description: JSON messages follow.}
        default: *error

  /api/v1/agent:
    get:
      operationId: agent
      summary: The WebSocket of an agent's stream
      responses:
        "101": {description: The messages of proto/agent.proto follow.}
        default: *error

  /api/v1/peer:
    get:
      operationId: peer
      summary: The WebSocket on which another collector polls this one
      responses:
        "101": {description: The messages of proto/peer.proto follow.}
        default: *error

  /healthz:
    get:
      operationId: health
      summary: Liveness
      security: []
      responses: &text
        "200": {description: Text., content: {text/plain: {}}}
  /readyz:
    get: {operationId: ready, summary: Readiness, security: [], responses: *text}
  /metrics:
    get: {operationId: metrics, summary: Prometheus metrics, security: [], responses: *text}

components:
  securitySchemes:
    kilnToken: {type: apiKey, in: header, name: X-Kiln-Token}
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: The token is the password.}

  parameters:
    query: {name: query, in: query, description: A selector., schema: {type: string, default: "{}"}, example: '{service="web"}'}
    id: {name: id, in: query, description: Stored profiles., schema: &texts {type: array, items: {type: string}}}
    from: {name: from, in: query, description: "RFC 3339, Unix time or relative. An hour before `to` by default.", schema: {type: string}, example: now-30m}
    to: {name: to, in: query, schema: {type: string, default: now}}
    type: {name: type, in: query, description: "By default cpu, else another that matches.", schema: {type: string}, example: wall}
    heaviest: {name: heaviest, in: query, description: The percentage of profiles to keep., schema: {type: number, exclusiveMinimum: 0, maximum: 100, default: 100}}
    max_profiles: {name: max_profiles, in: query, description: 0 is all., schema: {type: integer, minimum: 0, default: 0}, example: 1}
    revision: {name: revision, in: query, schema: {enum: [current, previous]}}
    show: {name: show, in: query, description: Keeps stacks that match every pattern., schema: *texts, example: [main]}
    hide: {name: hide, in: query, description: Drops stacks that match any., schema: *texts, example: [gc]}
    show_from: {name: show_from, in: query, description: Starts stacks at their outermost match., schema: *texts, example: [parse]}
    hide_frames: {name: hide_frames, in: query, description: Leaves out matching frames., schema: *texts, example: [main]}
    by: {name: by, in: query, schema: {enum: [function, line], default: function}}
    shape: {name: shape, in: query, schema: {enum: [top_down, inverted, callers, callees], default: top_down}}
    function: {name: function, in: query, description: 'For the shapes callers and callees, or for a top of its own rows.', schema: {type: string}}
    max_nodes: {name: max_nodes, in: query, description: 0 is all., schema: {type: integer, minimum: 0, default: 8192}, example: 2}
    focus: {name: focus, in: query, description: The hash of a node's path., schema: {type: string, pattern: "^[0-9a-fA-F]{1,16}$"}, example: a1b2}
    limit: {name: limit, in: query, description: Rows; 0 is all., schema: {type: integer, minimum: 0, default: 0}, example: 1}

  responses:
    Error:
      description: The cause, and what kind it is.
      content:
        application/json:
          schema:
            type: object
            required: [error, code]
            additionalProperties: false
            properties:
              error: &string {type: string}
              code: {enum: [usage, unauthenticated, denied, not_found, conflict, limit, invalid, failed, unavailable, cancelled]}

  schemas:
    Searched:
      type: object
      required: [query, types, from, to, warnings]
      properties:
        query: *string
        from: &time {type: [string, "null"], format: date-time}
        to: *time
        warnings: *texts
    Typed:
      allOf: [{$ref: "#/components/schemas/Searched"}]
      required: [type, unit]
      properties: {type: *string, types: *texts, unit: *string}
    Summary:
      allOf: [{$ref: "#/components/schemas/Typed"}]
      required: [total, pod_seconds]
      properties: {total: &number {type: number}, pod_seconds: *number}
    Site:
      type: object
      required: [name, kind]
      properties:
        name: *string
        kind: {enum: [native, kernel, inlined, python, jvm, jit, javascript, ruby, php, dotnet]}
        label: {type: string, description: Tells it from other functions of its name}
        file: *string
        line: &integer {type: integer}
    Row:
      allOf: [{$ref: "#/components/schemas/Site"}]
      required: [self, total]
      properties: {self: *number, total: *number}
    TreeNode:
      allOf: [{$ref: "#/components/schemas/Row"}]
      required: [folded, children]
      unevaluatedProperties: false
      properties:
        folded: *number
        children: {type: array, items: {$ref: "#/components/schemas/TreeNode"}}
    Graph:
      type: object
      properties:
        frames: {type: array, items: {$ref: "#/components/schemas/Site"}}
        nodes:
          type: object
          description: Columns, with one number for each node, depth first.
          required: [parent, frame, self, total, folded]
          additionalProperties: false
          properties:
            parent: &integers {type: array, items: *integer}
            frame: *integers
            self: &numbers {type: array, items: *number}
            total: *numbers
            folded: *numbers
            base_self: *numbers
            base_total: *numbers
            base_folded: *numbers
    Merge:
      allOf: [{$ref: "#/components/schemas/Summary"}, {$ref: "#/components/schemas/Graph"}]
      oneOf: [{required: [frames, nodes]}, {required: [functions]}, {required: [root]}]
      unevaluatedProperties: false
      properties:
        functions: {type: array, items: {$ref: "#/components/schemas/Row"}}
        root: {$ref: "#/components/schemas/TreeNode"}
    Diff:
      allOf: [{$ref: "#/components/schemas/Graph"}]
      required: [type, unit, normalize, warnings, base, new, base_total, total, functions]
      unevaluatedProperties: false
      properties:
        type: *string
        unit: *string
        normalize: {enum: [pod, total, share]}
        warnings: *texts
        base: &side
          allOf: [{$ref: "#/components/schemas/Summary"}]
          required: [scale]
          properties: {scale: *number}
        new: *side
        base_total: *number
        total: *number
        functions:
          type: array
          items:
            allOf: [{$ref: "#/components/schemas/Row"}]
            required: [base_self, base_total, change, total_change]
            unevaluatedProperties: false
            properties: {base_self: *number, base_total: *number, change: *number, total_change: *number}
    Line:
      type: object
      required: [total, points]
      additionalProperties: false
      properties:
        value: *string
        namespace: &namespace {type: string, description: "Where the label is service, workload, pod or revision."}
        total: *number
        held: {type: number, description: A snapshot's average while this line was profiled.}
        points: {type: array, items: {type: [number, "null"]}}
    Timeline:
      allOf: [{$ref: "#/components/schemas/Typed"}]
      required: [rate_unit, step, total, group_by, lines, other]
      unevaluatedProperties: false
      properties:
        rate_unit: *string
        step: {type: integer, description: Seconds.}
        total: *number
        group_by: {type: [string, "null"]}
        function: *string
        lines: {type: array, items: {$ref: "#/components/schemas/Line"}}
        other: {oneOf: [{$ref: "#/components/schemas/Line"}, {type: "null"}]}
    Ranking:
      allOf: [{$ref: "#/components/schemas/Typed"}]
      required: [rate_unit, group_by, total, count, rows]
      unevaluatedProperties: false
      properties:
        rate_unit: *string
        group_by: *string
        total: *number
        count: *integer
        rows:
          type: array
          items:
            type: object
            required: [value, total, share, rate, pod_seconds]
            additionalProperties: false
            properties:
              value: *string
              namespace: *namespace
              total: *number
              share: *number
              rate: *number
              average: *number
              pod_seconds: *number
              core_hours: *number
              rate_per_pod: *number
    Labels:
      allOf: [{$ref: "#/components/schemas/Searched"}]
      required: [more]
      oneOf: [{required: [names]}, {required: [name, values]}]
      unevaluatedProperties: false
      properties: {types: *texts, names: *texts, name: *string, values: *texts, more: &boolean {type: boolean}}
    Types:
      allOf: [{$ref: "#/components/schemas/Searched"}]
      unevaluatedProperties: false
      properties:
        types:
          type: array
          items:
            type: object
            required: [name, unit, kind]
            properties: {name: *string, unit: *string, kind: {enum: [sum, snapshot]}}
    Profiles:
      allOf: [{$ref: "#/components/schemas/Typed"}]
      required: [profiles, more]
      unevaluatedProperties: false
      properties:
        more: *boolean
        profiles:
          type: array
          items:
            type: object
            required: [id, from, to, total, labels]
            additionalProperties: false
            properties:
              id: *string
              from: *time
              to: *time
              total: *number
              labels: &labels {type: object, additionalProperties: *string}
    Import:
      type: object
      required: [id, query, from, to, labels, type, types, warnings]
      additionalProperties: false
      properties:
        id: *string
        query: *string
        from: *time
        to: *time
        labels: *labels
        warnings: *texts
        type: *string
        types:
          type: array
          items:
            type: object
            required: [name, unit, total]
            properties: {name: *string, unit: *string, total: *number}
    Status:
      type: object
      required: [version, started, now, namespaces, store, agents]
      additionalProperties: false
      properties:
        version: *string
        started: *time
        now: *time
        namespaces: {type: [array, "null"], items: *string}
        store: {type: object, description: See storage.md., required: [engine, retention]}
        agents:
          type: array
          items:
            type: object
            required: [node, connected, silent, last_seen]
            properties:
              node: *string
              run_id: *string
              version: *string
              connected: *boolean
              silent: *boolean
              finished: {type: boolean, description: A recording that ended with nothing lost.}
              last_seen: *time
              windows_stored: *integer
              windows_refused: *integer
              windows_dropped: *integer
              status: {type: [object, "null"], description: The agent's own latest report.}
              reported: {type: [string, "null"], description: When that came.}
        collectors:
          type: array
          description: Only with ClickHouse. One that does not answer has an error.
          items:
            type: object
            required: [address, version, started, agents, error]
        scrapes:
          type: object
          description: Only with --scrape.
          required: [problem, endpoints]
          properties:
            problem: {type: [string, "null"]}
            endpoints:
              type: array
              items:
                type: object
                required: [namespace, pod, uid, url, profiles, last_scrape, last_success, error, hint]
        live:
          type: object
          required: [subscriptions, computations, bytes]
          additionalProperties: *integer
