openapi: 3.0.3
info:
  title: Throughline
  version: '1'
paths:
  /api/v1/agents:
    get:
      operationId: get_agents
      description: Needs the scope `config:read`.
      summary: List agents
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: backend
        schema:
          enum:
          - openai
          - anthropic
          - named
          - http
          - claude_code
          - dify
          - a2a
          - external
          - echo
          type: string
          x-spec-enum-id: e443f06fbae99d99
          minLength: 1
        description: |-
          * `openai` - openai
          * `anthropic` - anthropic
          * `named` - named
          * `http` - http
          * `claude_code` - claude_code
          * `dify` - dify
          * `a2a` - a2a
          * `external` - external
          * `echo` - echo
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      tags:
      - agents
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AgentPage'
          description: ''
    post:
      operationId: post_agents
      description: Needs the scope `config:write`.
      summary: Create an agent
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - agents
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OwnAgentFieldsRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Agent'
          description: ''
  /api/v1/agents/{agent_id}:
    get:
      operationId: get_agents_agent_id
      description: Needs the scope `config:read`.
      summary: Get an agent, by id or slug
      parameters:
      - in: path
        name: agent_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - agents
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Agent'
          description: ''
    patch:
      operationId: patch_agents_agent_id
      description: Needs the scope `config:write`.
      summary: Change an agent
      parameters:
      - in: path
        name: agent_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - agents
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedOwnAgentFieldsRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Agent'
          description: ''
    delete:
      operationId: delete_agents_agent_id
      description: Needs the scope `config:write`.
      summary: Delete an agent that is not in use
      parameters:
      - in: path
        name: agent_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - agents
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/agents/{agent_id}/check:
    post:
      operationId: post_agents_agent_id_check
      description: Needs the scope `config:write`.
      summary: Try an agent's model, fallbacks and MCP servers
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: agent_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - agents
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AgentCheck'
          description: ''
  /api/v1/alerts:
    get:
      operationId: get_alerts
      description: Needs the scope `config:read`.
      summary: Get the chat for alerts
      tags:
      - alerts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AlertChat'
          description: ''
    patch:
      operationId: patch_alerts
      description: Needs the scope `config:write`.
      summary: Choose the chat for alerts
      tags:
      - alerts
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedAlertChatFieldsRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AlertChat'
          description: ''
    delete:
      operationId: delete_alerts
      description: Needs the scope `config:write`.
      summary: Stop sending alerts
      tags:
      - alerts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/alerts/test:
    post:
      operationId: post_alerts_test
      description: Needs the scope `config:write`.
      summary: Send a test alert
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - alerts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Delivery'
          description: ''
  /api/v1/api-keys:
    get:
      operationId: get_api_keys
      description: Needs the scope `keys:read`.
      summary: List API keys
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: revoked
        schema:
          type: boolean
      tags:
      - api-keys
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ApiKeyPage'
          description: ''
    post:
      operationId: post_api_keys
      description: Needs the scope `keys:write`.
      summary: Create an API key
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - api-keys
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewApiKeyRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreatedApiKey'
          description: ''
  /api/v1/api-keys/{key_id}:
    get:
      operationId: get_api_keys_key_id
      description: Needs the scope `keys:read`.
      summary: Get an API key
      parameters:
      - in: path
        name: key_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - api-keys
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ApiKey'
          description: ''
    delete:
      operationId: delete_api_keys_key_id
      description: Needs the scope `keys:write`.
      summary: Revoke an API key
      parameters:
      - in: path
        name: key_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - api-keys
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/approvals:
    get:
      operationId: get_approvals
      description: Needs the scope `sessions:read`.
      summary: List approvals of tool calls
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: agent
        schema:
          type: string
          minLength: 1
      - in: query
        name: channel
        schema:
          type: string
          minLength: 1
      - in: query
        name: chat_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: created_before
        schema:
          type: string
          format: date-time
      - in: query
        name: created_since
        schema:
          type: string
          format: date-time
      - in: query
        name: decided_by
        schema:
          enum:
          - user
          - admin
          - staff
          - api
          - timeout
          - new_message
          - turn_ended
          - nobody_to_ask
          type: string
          x-spec-enum-id: 18e5ce0456a3a80f
          minLength: 1
        description: |-
          * `user` - user
          * `admin` - admin
          * `staff` - staff
          * `api` - api
          * `timeout` - timeout
          * `new_message` - new_message
          * `turn_ended` - turn_ended
          * `nobody_to_ask` - nobody_to_ask
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: needs_staff
        schema:
          type: boolean
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: session_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: status
        schema:
          enum:
          - pending
          - approved
          - denied
          type: string
          x-spec-enum-id: d298fb4ca6c3cb29
          minLength: 1
        description: |-
          * `pending` - pending
          * `approved` - approved
          * `denied` - denied
      - in: query
        name: tool
        schema:
          type: string
          minLength: 1
      - in: query
        name: turn_id
        schema:
          type: string
          minLength: 1
      tags:
      - approvals
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ApprovalPage'
          description: ''
  /api/v1/approvals/{approval_id}:
    get:
      operationId: get_approvals_approval_id
      description: Needs the scope `sessions:read`.
      summary: Get an approval
      parameters:
      - in: path
        name: approval_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - approvals
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Approval'
          description: ''
  /api/v1/approvals/{approval_id}/approve:
    post:
      operationId: post_approvals_approval_id_approve
      description: Needs the scope `sessions:write`.
      summary: Let a waiting tool call run
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: approval_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - approvals
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Approval'
          description: ''
  /api/v1/approvals/{approval_id}/deny:
    post:
      operationId: post_approvals_approval_id_deny
      description: Needs the scope `sessions:write`.
      summary: Refuse a waiting tool call
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: approval_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - approvals
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Approval'
          description: ''
  /api/v1/attachments:
    post:
      operationId: post_attachments
      description: Needs the scope `messages:write`.
      summary: Upload a file, with this scope or sessions:write
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: query
        name: name
        schema:
          type: string
          default: ''
        description: The file's name, in place of the form's.
      tags:
      - attachments
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                file:
                  type: string
                  format: binary
          application/octet-stream:
            schema:
              type: string
              format: binary
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Upload'
          description: ''
  /api/v1/attachments/{attachment_id}:
    get:
      operationId: get_attachments_attachment_id
      description: Needs the scope `sessions:read`.
      summary: Download an attachment
      parameters:
      - in: path
        name: attachment_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - attachments
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            '*/*':
              schema:
                type: string
                format: binary
          description: ''
  /api/v1/audit-log:
    get:
      operationId: get_audit_log
      description: Needs the scope `keys:read`.
      summary: Read the audit log
      parameters:
      - in: query
        name: action
        schema:
          type: string
          minLength: 1
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: created_before
        schema:
          type: string
          format: date-time
      - in: query
        name: created_since
        schema:
          type: string
          format: date-time
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: subject_id
        schema:
          type: string
          minLength: 1
      tags:
      - audit-log
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AuditEntryPage'
          description: ''
  /api/v1/budget:
    get:
      operationId: get_budget
      description: Needs the scope `usage:read`.
      summary: Get the budgets
      tags:
      - budget
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Budget'
          description: ''
    patch:
      operationId: patch_budget
      description: Needs the scope `usage:write`.
      summary: Change the tenant's budget
      tags:
      - budget
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedBudgetFieldsRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Budget'
          description: ''
  /api/v1/channel-users:
    get:
      operationId: get_channel_users
      description: Needs the scope `users:read`.
      summary: List channel users
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: channel
        schema:
          type: string
          minLength: 1
      - in: query
        name: contact_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: status
        schema:
          enum:
          - unreviewed
          - pending
          - approved
          - blocked
          type: string
          x-spec-enum-id: 800ade68c3963042
          minLength: 1
        description: |-
          * `unreviewed` - unreviewed
          * `pending` - pending
          * `approved` - approved
          * `blocked` - blocked
      - in: query
        name: user_id
        schema:
          type: string
      tags:
      - channel-users
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UserPage'
          description: ''
  /api/v1/channel-users/{channel_user_id}:
    get:
      operationId: get_channel_users_channel_user_id
      description: Needs the scope `users:read`.
      summary: Get a channel user
      parameters:
      - in: path
        name: channel_user_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - channel-users
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/User'
          description: ''
  /api/v1/channel-users/{channel_user_id}/approve:
    post:
      operationId: post_channel_users_channel_user_id_approve
      description: Needs the scope `users:write`.
      summary: Approve a channel user
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: channel_user_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - channel-users
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/User'
          description: ''
  /api/v1/channel-users/{channel_user_id}/block:
    post:
      operationId: post_channel_users_channel_user_id_block
      description: Needs the scope `users:write`.
      summary: Block a channel user
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: channel_user_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - channel-users
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/User'
          description: ''
  /api/v1/channel-users/{channel_user_id}/reset:
    post:
      operationId: post_channel_users_channel_user_id_reset
      description: Needs the scope `users:write`.
      summary: Withdraw an approval or a block
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: channel_user_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - channel-users
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/User'
          description: ''
  /api/v1/channel-users/{channel_user_id}/unlink:
    post:
      operationId: post_channel_users_channel_user_id_unlink
      description: Needs the scope `users:write`.
      summary: Part a channel user from the person's others
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: channel_user_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - channel-users
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/User'
          description: ''
  /api/v1/channels:
    get:
      operationId: get_channels
      description: Needs the scope `config:read`.
      summary: List channels
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: agent
        schema:
          type: string
          minLength: 1
      - in: query
        name: enabled
        schema:
          type: boolean
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: platform
        schema:
          type: string
          minLength: 1
      - in: query
        name: unhealthy
        schema:
          type: boolean
      tags:
      - channels
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChannelPage'
          description: ''
    post:
      operationId: post_channels
      description: Needs the scope `config:write`.
      summary: Create a channel
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - channels
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ChannelFieldsRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Channel'
          description: ''
  /api/v1/channels/{channel_id}:
    get:
      operationId: get_channels_channel_id
      description: Needs the scope `config:read`.
      summary: Get a channel, by id or slug
      parameters:
      - in: path
        name: channel_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - channels
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Channel'
          description: ''
    patch:
      operationId: patch_channels_channel_id
      description: Needs the scope `config:write`.
      summary: Change a channel
      parameters:
      - in: path
        name: channel_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - channels
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedChannelFieldsRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Channel'
          description: ''
    delete:
      operationId: delete_channels_channel_id
      description: Needs the scope `config:write`.
      summary: Delete a channel that has no chats
      parameters:
      - in: path
        name: channel_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - channels
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/channels/{channel_id}/check:
    post:
      operationId: post_channels_channel_id_check
      description: Needs the scope `config:write`.
      summary: Check that a channel can send and receive
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: channel_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - channels
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Check'
          description: ''
  /api/v1/channels/{channel_id}/log:
    get:
      operationId: get_channels_channel_id_log
      description: Needs the scope `config:read`.
      summary: Read a channel's log
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: path
        name: channel_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: query
        name: chat_id
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: user_id
        schema:
          type: string
      - in: query
        name: what
        schema:
          enum:
          - received
          - duplicate
          - ignored
          - refused
          - unverified
          - not_stored
          - answer_failed
          - sent
          - not_sent
          - no_preview
          - thread_not_read
          - connected
          - disconnected
          - set_up
          - set_up_failed
          - check_passed
          - check_failed
          type: string
          x-spec-enum-id: 6fe0edf688c803f1
          minLength: 1
        description: |-
          * `received` - received
          * `duplicate` - duplicate
          * `ignored` - ignored
          * `refused` - refused
          * `unverified` - unverified
          * `not_stored` - not_stored
          * `answer_failed` - answer_failed
          * `sent` - sent
          * `not_sent` - not_sent
          * `no_preview` - no_preview
          * `thread_not_read` - thread_not_read
          * `connected` - connected
          * `disconnected` - disconnected
          * `set_up` - set_up
          * `set_up_failed` - set_up_failed
          * `check_passed` - check_passed
          * `check_failed` - check_failed
      tags:
      - channels
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/LogEntryPage'
          description: ''
  /api/v1/channels/{channel_id}/send:
    post:
      operationId: post_channels_channel_id_send
      description: Needs the scope `sessions:write`.
      summary: Write first to any chat, with no model call
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: channel_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - channels
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewOutreachRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OutreachResult'
          description: ''
  /api/v1/channels/{channel_id}/weixin-login:
    post:
      operationId: post_channels_channel_id_weixin_login
      description: Needs the scope `config:write`.
      summary: Take a step of a Weixin bot's QR login
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: channel_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - channels
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/LoginStepRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Login'
          description: ''
  /api/v1/chats:
    get:
      operationId: get_chats
      description: Needs the scope `sessions:read`.
      summary: List chats
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: agent
        schema:
          type: string
          minLength: 1
      - in: query
        name: channel
        schema:
          type: string
          minLength: 1
      - in: query
        name: chat_type
        schema:
          enum:
          - dm
          - group
          type: string
          x-spec-enum-id: ee2c46c50684373b
          minLength: 1
        description: |-
          * `dm` - dm
          * `group` - group
      - in: query
        name: contact_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: created_before
        schema:
          type: string
          format: date-time
      - in: query
        name: created_since
        schema:
          type: string
          format: date-time
      - in: query
        name: external_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: paused
        schema:
          type: boolean
      - in: query
        name: platform
        schema:
          type: string
          minLength: 1
      - in: query
        name: session_key
        schema:
          type: string
          minLength: 1
      - in: query
        name: waiting
        schema:
          type: boolean
      tags:
      - chats
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChatPage'
          description: ''
  /api/v1/chats/{chat_id}:
    get:
      operationId: get_chats_chat_id
      description: Needs the scope `sessions:read`.
      summary: Get a chat
      parameters:
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - chats
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Chat'
          description: ''
    patch:
      operationId: patch_chats_chat_id
      description: Needs the scope `sessions:write`.
      summary: Change a chat
      parameters:
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - chats
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedChatChangeRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Chat'
          description: ''
  /api/v1/chats/{chat_id}/memories:
    get:
      operationId: get_chats_chat_id_memories
      description: Needs the scope `sessions:read`.
      summary: List the facts that a chat sees
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 100
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: asc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      tags:
      - chats
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MemoryPage'
          description: ''
    post:
      operationId: post_chats_chat_id_memories
      description: Needs the scope `sessions:write`.
      summary: Add a fact as if the chat had told it
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - chats
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/FactRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Memory'
          description: ''
  /api/v1/chats/{chat_id}/memories/{memory_id}:
    get:
      operationId: get_chats_chat_id_memories_memory_id
      description: Needs the scope `sessions:read`.
      summary: Get a fact that a chat sees
      parameters:
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: path
        name: memory_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - chats
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Memory'
          description: ''
    patch:
      operationId: patch_chats_chat_id_memories_memory_id
      description: Needs the scope `sessions:write`.
      summary: Change a fact that a chat sees
      parameters:
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: path
        name: memory_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - chats
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedFactRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Memory'
          description: ''
    delete:
      operationId: delete_chats_chat_id_memories_memory_id
      description: Needs the scope `sessions:write`.
      summary: Forget a fact that a chat sees
      parameters:
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: path
        name: memory_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - chats
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/chats/{chat_id}/messages:
    get:
      operationId: get_chats_chat_id_messages
      description: Needs the scope `sessions:read`.
      summary: List a chat's messages, with what became of each
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: query
        name: contact_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: created_before
        schema:
          type: string
          format: date-time
      - in: query
        name: created_since
        schema:
          type: string
          format: date-time
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: state
        schema:
          enum:
          - waiting
          - in_history
          - while_paused
          - command
          - edit
          - refused
          - cancelled
          - deleted
          type: string
          x-spec-enum-id: 9999c8f13208cc52
          minLength: 1
        description: |-
          * `waiting` - waiting
          * `in_history` - in_history
          * `while_paused` - while_paused
          * `command` - command
          * `edit` - edit
          * `refused` - refused
          * `cancelled` - cancelled
          * `deleted` - deleted
      tags:
      - chats
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReceivedMessagePage'
          description: ''
  /api/v1/chats/{chat_id}/pause:
    post:
      operationId: post_chats_chat_id_pause
      description: Needs the scope `sessions:write`.
      summary: Take a chat over from the bot
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - chats
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Chat'
          description: ''
  /api/v1/chats/{chat_id}/recall:
    get:
      operationId: get_chats_chat_id_recall
      description: Needs the scope `sessions:read`.
      summary: Search what a chat has said before
      parameters:
      - in: query
        name: before
        schema:
          type: string
          format: date-time
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 50
          minimum: 1
          default: 10
      - in: query
        name: q
        schema:
          type: string
          minLength: 1
          maxLength: 1000
        description: A question in ordinary words.
        required: true
      - in: query
        name: since
        schema:
          type: string
          format: date-time
      tags:
      - chats
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recall'
          description: ''
  /api/v1/chats/{chat_id}/reset:
    post:
      operationId: post_chats_chat_id_reset
      description: Needs the scope `sessions:write`.
      summary: End a chat's open session
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - chats
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Chat'
          description: ''
  /api/v1/chats/{chat_id}/resume:
    post:
      operationId: post_chats_chat_id_resume
      description: Needs the scope `sessions:write`.
      summary: Restore an earlier session of a chat
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - chats
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/EarlierSessionRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Chat'
          description: ''
  /api/v1/chats/{chat_id}/send:
    post:
      operationId: post_chats_chat_id_send
      description: Needs the scope `sessions:write`.
      summary: Write to a chat as a person
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - chats
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/StaffMessageRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StaffMessageResult'
          description: ''
  /api/v1/chats/{chat_id}/unpause:
    post:
      operationId: post_chats_chat_id_unpause
      description: Needs the scope `sessions:write`.
      summary: Hand a chat back to the bot
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: chat_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - chats
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Chat'
          description: ''
  /api/v1/contacts:
    get:
      operationId: get_contacts
      description: Needs the scope `users:read`.
      summary: List and search contacts
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: created_before
        schema:
          type: string
          format: date-time
      - in: query
        name: created_since
        schema:
          type: string
          format: date-time
      - in: query
        name: is_placeholder
        schema:
          type: boolean
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: q
        schema:
          type: string
          maxLength: 255
      tags:
      - contacts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ContactDetailPage'
          description: ''
  /api/v1/contacts/{contact_id}:
    get:
      operationId: get_contacts_contact_id
      description: Needs the scope `users:read`.
      summary: Get a contact
      parameters:
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - contacts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ContactDetail'
          description: ''
    patch:
      operationId: patch_contacts_contact_id
      description: Needs the scope `users:write`.
      summary: Rename a contact
      parameters:
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - contacts
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedContactChangeRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ContactDetail'
          description: ''
  /api/v1/contacts/{contact_id}/erase:
    post:
      operationId: post_contacts_contact_id_erase
      description: Needs the scope `users:write`.
      summary: Erase a contact (also needs sessions:write)
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - contacts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Erasure'
          description: ''
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Erasure'
          description: ''
  /api/v1/contacts/{contact_id}/erasure:
    get:
      operationId: get_contacts_contact_id_erasure
      description: Needs the scope `users:read`.
      summary: See whether a contact's erasure has finished
      parameters:
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - contacts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Erasure'
          description: ''
  /api/v1/contacts/{contact_id}/export:
    get:
      operationId: get_contacts_contact_id_export
      description: Needs the scope `users:read`.
      summary: Export all of a contact's data (also needs sessions:read)
      parameters:
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - contacts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                type: object
                additionalProperties: {}
          description: ''
  /api/v1/contacts/{contact_id}/memories:
    get:
      operationId: get_contacts_contact_id_memories
      description: Needs the scope `users:read`.
      summary: List the facts about a contact (also needs sessions:read)
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 100
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: asc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      tags:
      - contacts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MemoryPage'
          description: ''
    post:
      operationId: post_contacts_contact_id_memories
      description: Needs the scope `users:write`.
      summary: Add a fact about a contact (also needs sessions:write)
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - contacts
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PersonalFactRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Memory'
          description: ''
  /api/v1/contacts/{contact_id}/memories/{memory_id}:
    get:
      operationId: get_contacts_contact_id_memories_memory_id
      description: Needs the scope `users:read`.
      summary: Get a fact about a contact (also needs sessions:read)
      parameters:
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: path
        name: memory_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - contacts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Memory'
          description: ''
    patch:
      operationId: patch_contacts_contact_id_memories_memory_id
      description: Needs the scope `users:write`.
      summary: Change a fact about a contact (also needs sessions:write)
      parameters:
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: path
        name: memory_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - contacts
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedFactRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Memory'
          description: ''
    delete:
      operationId: delete_contacts_contact_id_memories_memory_id
      description: Needs the scope `users:write`.
      summary: Forget a fact about a contact (also needs sessions:write)
      parameters:
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: path
        name: memory_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - contacts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/contacts/{contact_id}/merge:
    post:
      operationId: post_contacts_contact_id_merge
      description: Needs the scope `users:write`.
      summary: Link another contact to this one (also needs sessions:read)
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - contacts
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/JoiningRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ContactDetail'
          description: ''
  /api/v1/contacts/{contact_id}/unlink:
    post:
      operationId: post_contacts_contact_id_unlink
      description: Needs the scope `users:write`.
      summary: Part a contact from those linked with it
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: contact_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - contacts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ContactDetail'
          description: ''
  /api/v1/deliveries:
    get:
      operationId: get_deliveries
      description: Needs the scope `sessions:read`.
      summary: List deliveries
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: channel
        schema:
          type: string
          minLength: 1
      - in: query
        name: chat_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: created_before
        schema:
          type: string
          format: date-time
      - in: query
        name: created_since
        schema:
          type: string
          format: date-time
      - in: query
        name: kind
        schema:
          enum:
          - answer
          - job_answer
          - job_text
          - staff
          - outreach
          - notice
          - command_reply
          - refusal
          - apology
          - approval
          - alert
          type: string
          x-spec-enum-id: ad809bcc9690eeb5
          minLength: 1
        description: |-
          * `answer` - answer
          * `job_answer` - job_answer
          * `job_text` - job_text
          * `staff` - staff
          * `outreach` - outreach
          * `notice` - notice
          * `command_reply` - command_reply
          * `refusal` - refusal
          * `apology` - apology
          * `approval` - approval
          * `alert` - alert
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: run_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: session_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: state
        schema:
          enum:
          - pending
          - sent
          - failed
          - held
          - withdrawn
          type: string
          x-spec-enum-id: b3bf187e6db0bbaa
          minLength: 1
        description: |-
          * `pending` - pending
          * `sent` - sent
          * `failed` - failed
          * `held` - held
          * `withdrawn` - withdrawn
      - in: query
        name: turn_id
        schema:
          type: string
          minLength: 1
      tags:
      - deliveries
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeliveryPage'
          description: ''
  /api/v1/deliveries/{delivery_id}:
    get:
      operationId: get_deliveries_delivery_id
      description: Needs the scope `sessions:read`.
      summary: Get a delivery
      parameters:
      - in: path
        name: delivery_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - deliveries
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeliveryWithAttempts'
          description: ''
  /api/v1/deliveries/{delivery_id}/retry:
    post:
      operationId: post_deliveries_delivery_id_retry
      description: Needs the scope `sessions:write`.
      summary: Retry a failed or held delivery
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: delivery_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - deliveries
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeliveryWithAttempts'
          description: ''
  /api/v1/events:
    get:
      operationId: get_events
      description: Needs the scope `events:read`.
      summary: List events
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: asc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: session_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: type
        schema:
          enum:
          - session.created
          - session.reset
          - session.archived
          - turn.requested
          - turn.finished
          - message.sent
          - message.received_while_paused
          - chat.person_requested
          - chat.person_request_ended
          - approval.requested
          - approval.decided
          - feedback.given
          - feedback.removed
          - contact.linked
          - contact.unlinked
          - delivery.failed
          - delivery.held
          - job.ran
          - budget.warning
          - budget.exhausted
          - keep_warm.nudge
          - keep_warm.stopped
          - model.fallback
          - health.failing
          - health.recovered
          - webhook.test
          type: string
          x-spec-enum-id: 97a82789b3157bfe
          minLength: 1
        description: |-
          * `session.created` - session.created
          * `session.reset` - session.reset
          * `session.archived` - session.archived
          * `turn.requested` - turn.requested
          * `turn.finished` - turn.finished
          * `message.sent` - message.sent
          * `message.received_while_paused` - message.received_while_paused
          * `chat.person_requested` - chat.person_requested
          * `chat.person_request_ended` - chat.person_request_ended
          * `approval.requested` - approval.requested
          * `approval.decided` - approval.decided
          * `feedback.given` - feedback.given
          * `feedback.removed` - feedback.removed
          * `contact.linked` - contact.linked
          * `contact.unlinked` - contact.unlinked
          * `delivery.failed` - delivery.failed
          * `delivery.held` - delivery.held
          * `job.ran` - job.ran
          * `budget.warning` - budget.warning
          * `budget.exhausted` - budget.exhausted
          * `keep_warm.nudge` - keep_warm.nudge
          * `keep_warm.stopped` - keep_warm.stopped
          * `model.fallback` - model.fallback
          * `health.failing` - health.failing
          * `health.recovered` - health.recovered
          * `webhook.test` - webhook.test
      tags:
      - events
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EventPage'
          description: ''
  /api/v1/feedback:
    get:
      operationId: get_feedback
      description: Needs the scope `sessions:read`.
      summary: List thumbs on answers
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: agent
        schema:
          type: string
          minLength: 1
      - in: query
        name: channel
        schema:
          type: string
          minLength: 1
      - in: query
        name: chat_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: created_before
        schema:
          type: string
          format: date-time
      - in: query
        name: created_since
        schema:
          type: string
          format: date-time
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: rating
        schema:
          enum:
          - up
          - down
          type: string
          x-spec-enum-id: 22463d611c72f2cb
          minLength: 1
        description: |-
          * `up` - up
          * `down` - down
      - in: query
        name: sender_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: session_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: turn_id
        schema:
          type: string
          minLength: 1
      tags:
      - feedback
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FeedbackPage'
          description: ''
  /api/v1/invitations:
    get:
      operationId: get_invitations
      description: Needs the scope `keys:read`.
      summary: List invitations
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      tags:
      - invitations
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InvitationPage'
          description: ''
    post:
      operationId: post_invitations
      description: Needs the scope `*`.
      summary: Invite someone to the staff
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - invitations
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewInvitationRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreatedInvitation'
          description: ''
  /api/v1/invitations/{invitation_id}:
    get:
      operationId: get_invitations_invitation_id
      description: Needs the scope `keys:read`.
      summary: Get an invitation
      parameters:
      - in: path
        name: invitation_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - invitations
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Invitation'
          description: ''
    delete:
      operationId: delete_invitations_invitation_id
      description: Needs the scope `*`.
      summary: Revoke an invitation
      parameters:
      - in: path
        name: invitation_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - invitations
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/jobs:
    get:
      operationId: get_jobs
      description: Needs the scope `jobs:read`.
      summary: List jobs
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: agent
        schema:
          type: string
          minLength: 1
      - in: query
        name: chat_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: state
        schema:
          enum:
          - active
          - paused
          - finished
          - cancelled
          type: string
          x-spec-enum-id: 04e681e3a11fdd0b
          minLength: 1
        description: |-
          * `active` - active
          * `paused` - paused
          * `finished` - finished
          * `cancelled` - cancelled
      tags:
      - jobs
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobPage'
          description: ''
    post:
      operationId: post_jobs
      description: Needs the scope `jobs:write`.
      summary: Create a job
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - jobs
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewJobRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreatedJob'
          description: ''
  /api/v1/jobs/{job_id}:
    get:
      operationId: get_jobs_job_id
      description: Needs the scope `jobs:read`.
      summary: Get a job
      parameters:
      - in: path
        name: job_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - jobs
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: ''
    patch:
      operationId: patch_jobs_job_id
      description: Needs the scope `jobs:write`.
      summary: Change a job
      parameters:
      - in: path
        name: job_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - jobs
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedJobChangeRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: ''
    delete:
      operationId: delete_jobs_job_id
      description: Needs the scope `jobs:write`.
      summary: Cancel a job
      parameters:
      - in: path
        name: job_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - jobs
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/jobs/{job_id}/pause:
    post:
      operationId: post_jobs_job_id_pause
      description: Needs the scope `jobs:write`.
      summary: Pause a job
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: job_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - jobs
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: ''
  /api/v1/jobs/{job_id}/resume:
    post:
      operationId: post_jobs_job_id_resume
      description: Needs the scope `jobs:write`.
      summary: Resume a job
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: job_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - jobs
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
          description: ''
  /api/v1/jobs/{job_id}/run:
    post:
      operationId: post_jobs_job_id_run
      description: Needs the scope `jobs:write`.
      summary: Run a job now
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: job_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - jobs
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
          description: ''
  /api/v1/jobs/{job_id}/runs:
    get:
      operationId: get_jobs_job_id_runs
      description: Needs the scope `jobs:read`.
      summary: List a job's runs
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: path
        name: job_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      tags:
      - jobs
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RunPage'
          description: ''
  /api/v1/keep-warm/ledger:
    get:
      operationId: get_keep_warm_ledger
      description: Needs the scope `usage:read`.
      summary: Add up keep-warm's costs and savings
      parameters:
      - in: query
        name: agent
        schema:
          type: string
          minLength: 1
      - in: query
        name: channel
        schema:
          type: string
          minLength: 1
      - in: query
        name: group_by
        schema:
          type: array
          items:
            enum:
            - day
            - agent
            - channel
            - kind
            type: string
            description: |-
              * `day` - day
              * `agent` - agent
              * `channel` - channel
              * `kind` - kind
            x-spec-enum-id: 8f8c6d8117e4b6fc
        description: With commas between.
      - in: query
        name: kind
        schema:
          enum:
          - human
          - job
          - summary
          - keep_warm
          - transcription
          type: string
          x-spec-enum-id: 4323cdde67ef3288
          minLength: 1
        description: |-
          * `human` - human
          * `job` - job
          * `summary` - summary
          * `keep_warm` - keep_warm
          * `transcription` - transcription
      - in: query
        name: since
        schema:
          type: string
          format: date
      - in: query
        name: until
        schema:
          type: string
          format: date
      tags:
      - keep-warm
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/LedgerLineReport'
          description: ''
  /api/v1/messages:
    post:
      operationId: post_messages
      description: Needs the scope `messages:write`.
      summary: Send a message to an agent
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - messages
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewMessageRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TurnResult'
            text/event-stream:
              schema:
                type: string
          description: ''
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TurnResult'
          description: ''
  /api/v1/models:
    get:
      operationId: get_models
      description: Needs the scope `config:read`.
      summary: List named models
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: backend
        schema:
          enum:
          - openai
          - anthropic
          type: string
          x-spec-enum-id: d50c28ee47d15cb9
          minLength: 1
        description: |-
          * `openai` - openai
          * `anthropic` - anthropic
      - in: query
        name: lent
        schema:
          type: boolean
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      tags:
      - models
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NamedModelPage'
          description: ''
    post:
      operationId: post_models
      description: Needs the scope `config:write`.
      summary: Create a named model
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - models
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NamedModelFieldsRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NamedModel'
          description: ''
  /api/v1/models/{named_model_id}:
    get:
      operationId: get_models_named_model_id
      description: Needs the scope `config:read`.
      summary: Get a named model, by id or slug
      parameters:
      - in: path
        name: named_model_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - models
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NamedModel'
          description: ''
    patch:
      operationId: patch_models_named_model_id
      description: Needs the scope `config:write`.
      summary: Change a named model
      parameters:
      - in: path
        name: named_model_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - models
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedNamedModelFieldsRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NamedModel'
          description: ''
    delete:
      operationId: delete_models_named_model_id
      description: Needs the scope `config:write`.
      summary: Delete a named model that no agent names
      parameters:
      - in: path
        name: named_model_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - models
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/models/{named_model_id}/check:
    post:
      operationId: post_models_named_model_id_check
      description: Needs the scope `config:write`.
      summary: Try a named model
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: named_model_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - models
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Check'
          description: ''
  /api/v1/operator/apply:
    post:
      operationId: post_operator_apply
      description: Needs an operator key.
      summary: Apply a tenant file, in YAML or JSON
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: query
        name: dry_run
        schema:
          type: boolean
          default: false
      tags:
      - operator
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: {}
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Applied'
          description: ''
  /api/v1/operator/models:
    get:
      operationId: get_operator_models
      description: Needs an operator key.
      summary: List the operator's models
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OperatorModelPage'
          description: ''
    post:
      operationId: post_operator_models
      description: Needs an operator key.
      summary: Create a model to lend
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - operator
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OperatorModelChangeRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OperatorModel'
          description: ''
  /api/v1/operator/models/{operator_model_id}:
    get:
      operationId: get_operator_models_operator_model_id
      description: Needs an operator key.
      summary: Get one of the operator's models, by id or slug
      parameters:
      - in: path
        name: operator_model_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OperatorModel'
          description: ''
    patch:
      operationId: patch_operator_models_operator_model_id
      description: Needs an operator key.
      summary: Change a model for all its tenants
      parameters:
      - in: path
        name: operator_model_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedOperatorModelChangeRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OperatorModel'
          description: ''
    delete:
      operationId: delete_operator_models_operator_model_id
      description: Needs an operator key.
      summary: Delete a model that no tenant's agent names
      parameters:
      - in: path
        name: operator_model_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/operator/models/{operator_model_id}/check:
    post:
      operationId: post_operator_models_operator_model_id_check
      description: Needs an operator key.
      summary: Try a model that is lent
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: operator_model_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OperatorCheck'
          description: ''
  /api/v1/operator/models/{operator_model_id}/tenants/{tenant_id}:
    put:
      operationId: put_operator_models_operator_model_id_tenants_tenant_id
      description: Needs an operator key.
      summary: Lend a model to a tenant
      parameters:
      - in: path
        name: operator_model_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: path
        name: tenant_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Loan'
          description: ''
    delete:
      operationId: delete_operator_models_operator_model_id_tenants_tenant_id
      description: Needs an operator key.
      summary: Take a model back, and learn which agents lose it
      parameters:
      - in: path
        name: operator_model_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: path
        name: tenant_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Loan'
          description: ''
  /api/v1/operator/tenants:
    get:
      operationId: get_operator_tenants
      description: Needs an operator key.
      summary: List tenants
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: suspended
        schema:
          type: boolean
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TenantPage'
          description: ''
  /api/v1/operator/tenants/{tenant_id}:
    get:
      operationId: get_operator_tenants_tenant_id
      description: Needs an operator key.
      summary: Get a tenant, by id or slug
      parameters:
      - in: path
        name: tenant_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
          description: ''
    delete:
      operationId: delete_operator_tenants_tenant_id
      description: Needs an operator key.
      summary: Delete a tenant with all that it owns
      parameters:
      - in: path
        name: tenant_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
          description: ''
  /api/v1/operator/tenants/{tenant_id}/resume:
    post:
      operationId: post_operator_tenants_tenant_id_resume
      description: Needs an operator key.
      summary: End a tenant's suspension
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: tenant_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
          description: ''
  /api/v1/operator/tenants/{tenant_id}/staff:
    get:
      operationId: get_operator_tenants_tenant_id_staff
      description: Needs an operator key.
      summary: List a tenant's staff
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: path
        name: tenant_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StaffPage'
          description: ''
    post:
      operationId: post_operator_tenants_tenant_id_staff
      description: Needs an operator key.
      summary: Add a staff member, or change their role
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: tenant_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewStaffRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AddedStaff'
          description: ''
  /api/v1/operator/tenants/{tenant_id}/staff/{staff_id}:
    delete:
      operationId: delete_operator_tenants_tenant_id_staff_staff_id
      description: Needs an operator key.
      summary: Take a staff member off a tenant
      parameters:
      - in: path
        name: staff_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: path
        name: tenant_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/operator/tenants/{tenant_id}/suspend:
    post:
      operationId: post_operator_tenants_tenant_id_suspend
      description: Needs an operator key.
      summary: Suspend a tenant
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: tenant_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
          description: ''
  /api/v1/operator/usage:
    get:
      operationId: get_operator_usage
      description: Needs an operator key.
      summary: Add up usage across tenants
      parameters:
      - in: query
        name: agent
        schema:
          type: string
          minLength: 1
      - in: query
        name: channel
        schema:
          type: string
          minLength: 1
      - in: query
        name: group_by
        schema:
          type: array
          items:
            enum:
            - day
            - agent
            - channel
            - kind
            type: string
            description: |-
              * `day` - day
              * `agent` - agent
              * `channel` - channel
              * `kind` - kind
            x-spec-enum-id: 8f8c6d8117e4b6fc
        description: With commas between.
      - in: query
        name: kind
        schema:
          enum:
          - human
          - job
          - summary
          - keep_warm
          - transcription
          type: string
          x-spec-enum-id: 4323cdde67ef3288
          minLength: 1
        description: |-
          * `human` - human
          * `job` - job
          * `summary` - summary
          * `keep_warm` - keep_warm
          * `transcription` - transcription
      - in: query
        name: since
        schema:
          type: string
          format: date
      - in: query
        name: tenant
        schema:
          type: string
          minLength: 1
      - in: query
        name: until
        schema:
          type: string
          format: date
      tags:
      - operator
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TenantsUsageLineReport'
          description: ''
  /api/v1/pairings/approve:
    post:
      operationId: post_pairings_approve
      description: Needs the scope `users:write`.
      summary: Approve a pairing code
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - pairings
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CodeRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/User'
          description: ''
  /api/v1/reset-policies:
    get:
      operationId: get_reset_policies
      description: Needs the scope `config:read`.
      summary: List reset policies
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      tags:
      - reset-policies
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ResetPolicyPage'
          description: ''
    post:
      operationId: post_reset_policies
      description: Needs the scope `config:write`.
      summary: Create a reset policy
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - reset-policies
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewPolicyRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ResetPolicy'
          description: ''
  /api/v1/reset-policies/{policy_id}:
    get:
      operationId: get_reset_policies_policy_id
      description: Needs the scope `config:read`.
      summary: Get a reset policy
      parameters:
      - in: path
        name: policy_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - reset-policies
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ResetPolicy'
          description: ''
    patch:
      operationId: patch_reset_policies_policy_id
      description: Needs the scope `config:write`.
      summary: Change a reset policy
      parameters:
      - in: path
        name: policy_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - reset-policies
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedPolicyFieldsRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ResetPolicy'
          description: ''
    delete:
      operationId: delete_reset_policies_policy_id
      description: Needs the scope `config:write`.
      summary: Delete a reset policy
      parameters:
      - in: path
        name: policy_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - reset-policies
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/sessions:
    get:
      operationId: get_sessions
      description: Needs the scope `sessions:read`.
      summary: List and search sessions
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: agent
        schema:
          type: string
          minLength: 1
      - in: query
        name: archived
        schema:
          type: boolean
      - in: query
        name: channel
        schema:
          type: string
          minLength: 1
      - in: query
        name: chat_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: created_before
        schema:
          type: string
          format: date-time
      - in: query
        name: created_since
        schema:
          type: string
          format: date-time
      - in: query
        name: end_reason
        schema:
          enum:
          - idle
          - daily
          - manual
          - resume
          - undo
          - retry
          type: string
          x-spec-enum-id: ae3aaa9a5040f096
          minLength: 1
        description: |-
          * `idle` - idle
          * `daily` - daily
          * `manual` - manual
          * `resume` - resume
          * `undo` - undo
          * `retry` - retry
      - in: query
        name: leaves
        schema:
          type: boolean
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: owner_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: q
        schema:
          type: string
          maxLength: 200
      - in: query
        name: session_key
        schema:
          type: string
          minLength: 1
      - in: query
        name: status
        schema:
          enum:
          - empty
          - running
          - completed
          - failed
          - interrupted
          type: string
          x-spec-enum-id: aa2cf30435f1ecd2
          minLength: 1
        description: |-
          * `empty` - empty
          * `running` - running
          * `completed` - completed
          * `failed` - failed
          * `interrupted` - interrupted
      tags:
      - sessions
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SessionPage'
          description: ''
    post:
      operationId: post_sessions
      description: Needs the scope `sessions:write`.
      summary: Start a session with no chat
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - sessions
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewSessionRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TurnResult'
          description: ''
  /api/v1/sessions/{session_id}:
    get:
      operationId: get_sessions_session_id
      description: Needs the scope `sessions:read`.
      summary: Get a session
      parameters:
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
          description: ''
    patch:
      operationId: patch_sessions_session_id
      description: Needs the scope `sessions:write`.
      summary: Change a session
      parameters:
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedSessionChangeRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
          description: ''
  /api/v1/sessions/{session_id}/archive:
    post:
      operationId: post_sessions_session_id_archive
      description: Needs the scope `sessions:write`.
      summary: Archive a session
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
          description: ''
  /api/v1/sessions/{session_id}/claude-code:
    post:
      operationId: post_sessions_session_id_claude_code
      description: Needs the scope `sessions:write`.
      summary: Report Claude Code's statusline or hook JSON
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: {}
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                type: object
                additionalProperties: {}
          description: ''
  /api/v1/sessions/{session_id}/continue:
    post:
      operationId: post_sessions_session_id_continue
      description: Needs the scope `sessions:write`.
      summary: Continue a session in a child
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ContinuationRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TurnResult'
          description: ''
  /api/v1/sessions/{session_id}/conversation:
    get:
      operationId: get_sessions_session_id_conversation
      description: Needs the scope `sessions:read`.
      summary: Read a conversation
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 100
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: asc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MessagePage'
          description: ''
  /api/v1/sessions/{session_id}/export:
    get:
      operationId: get_sessions_session_id_export
      description: Needs the scope `sessions:read`.
      summary: Export a conversation
      parameters:
      - in: query
        name: format
        schema:
          enum:
          - json
          - markdown
          - csv
          - md
          type: string
          x-spec-enum-id: d7456ab5f20fe926
          default: json
          minLength: 1
        description: |-
          * `json` - json
          * `markdown` - markdown
          * `csv` - csv
          * `md` - md
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Export'
            text/markdown:
              schema:
                type: string
            text/csv:
              schema:
                type: string
          description: ''
  /api/v1/sessions/{session_id}/interrupt:
    post:
      operationId: post_sessions_session_id_interrupt
      description: Needs the scope `sessions:write`.
      summary: Stop a session's turn
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
          description: ''
  /api/v1/sessions/{session_id}/keep-warm:
    get:
      operationId: get_sessions_session_id_keep_warm
      description: Needs the scope `sessions:read`.
      summary: Get a session's keep-warm status
      parameters:
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/KeepWarm'
          description: ''
  /api/v1/sessions/{session_id}/messages:
    post:
      operationId: post_sessions_session_id_messages
      description: Needs the scope `sessions:write`.
      summary: Append messages to an external session
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AppendingRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Appended'
          description: ''
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Appended'
          description: ''
  /api/v1/sessions/{session_id}/report:
    post:
      operationId: post_sessions_session_id_report
      description: Needs the scope `sessions:write`.
      summary: Report an external session's cache and activity
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReportFieldsRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/KeepWarm'
          description: ''
  /api/v1/sessions/{session_id}/tree:
    get:
      operationId: get_sessions_session_id_tree
      description: Needs the scope `sessions:read`.
      summary: Get a session's whole chain
      parameters:
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tree'
          description: ''
  /api/v1/sessions/{session_id}/turns:
    post:
      operationId: post_sessions_session_id_turns
      description: Needs the scope `sessions:write`.
      summary: Start a turn of an external session
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: session_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - sessions
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TurnStartRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RunningTurn'
          description: ''
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RunningTurn'
          description: ''
  /api/v1/sessions/register:
    post:
      operationId: post_sessions_register
      description: Needs the scope `sessions:write`.
      summary: Register a session of an external agent
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - sessions
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RegistrationRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Registered'
          description: ''
  /api/v1/sessions/resolve:
    post:
      operationId: post_sessions_resolve
      description: Needs the scope `sessions:write`.
      summary: Find or open an origin's session, applying the reset policy
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - sessions
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ResolvingRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Resolved'
          description: ''
  /api/v1/socket-tickets:
    post:
      operationId: post_socket_tickets
      description: Needs one of the scopes `messages:write`, `sessions:read`, `events:read`.
      summary: Get a ticket that opens one WebSocket
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - socket-tickets
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewTicketRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Ticket'
          description: ''
  /api/v1/staff:
    get:
      operationId: get_staff
      description: Needs the scope `keys:read`.
      summary: List the staff
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      tags:
      - staff
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StaffPage'
          description: ''
  /api/v1/staff/{staff_id}:
    patch:
      operationId: patch_staff_staff_id
      description: Needs the scope `*`.
      summary: Change a staff member's rights
      parameters:
      - in: path
        name: staff_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - staff
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedStaffChangeRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Staff'
          description: ''
    delete:
      operationId: delete_staff_staff_id
      description: Needs the scope `*`.
      summary: Take a staff member off the tenant
      parameters:
      - in: path
        name: staff_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - staff
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/tenant:
    get:
      operationId: get_tenant
      description: Needs the scope `config:read`.
      summary: Get the tenant
      tags:
      - tenant
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
          description: ''
    patch:
      operationId: patch_tenant
      description: Needs the scope `config:write`.
      summary: Change the tenant
      tags:
      - tenant
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedOwnTenantFieldsRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
          description: ''
  /api/v1/texts:
    get:
      operationId: get_texts
      description: Needs the scope `config:read`.
      summary: List chat users' texts
      parameters:
      - in: query
        name: reworded
        schema:
          type: boolean
          nullable: true
      tags:
      - texts
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TextList'
          description: ''
    patch:
      operationId: patch_texts
      description: Needs the scope `config:write`.
      summary: Reword or restore texts
      tags:
      - texts
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedTextChangesRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TextList'
          description: ''
  /api/v1/texts/preview:
    post:
      operationId: post_texts_preview
      description: Needs the scope `config:read`.
      summary: Preview wordings
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - texts
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TextChangesRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TextPreviews'
          description: ''
  /api/v1/turns:
    get:
      operationId: get_turns
      description: Needs the scope `sessions:read`.
      summary: List turns
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: agent
        schema:
          type: string
          minLength: 1
      - in: query
        name: chat_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: created_before
        schema:
          type: string
          format: date-time
      - in: query
        name: created_since
        schema:
          type: string
          format: date-time
      - in: query
        name: error_code
        schema:
          type: string
          minLength: 1
      - in: query
        name: fallback
        schema:
          type: string
          minLength: 1
      - in: query
        name: fallback_cause
        schema:
          enum:
          - unavailable
          - rate_limited
          - bad_key
          - no_balance
          - private_address
          - bad_request
          - known_down
          - warm_cache
          type: string
          x-spec-enum-id: 8b3761b71c587030
          minLength: 1
        description: |-
          * `unavailable` - unavailable
          * `rate_limited` - rate_limited
          * `bad_key` - bad_key
          * `no_balance` - no_balance
          * `private_address` - private_address
          * `bad_request` - bad_request
          * `known_down` - known_down
          * `warm_cache` - warm_cache
      - in: query
        name: fell_back
        schema:
          type: boolean
      - in: query
        name: kind
        schema:
          enum:
          - human
          - job
          - summary
          - keep_warm
          - transcription
          type: string
          x-spec-enum-id: 4323cdde67ef3288
          minLength: 1
        description: |-
          * `human` - human
          * `job` - job
          * `summary` - summary
          * `keep_warm` - keep_warm
          * `transcription` - transcription
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: miss_cause
        schema:
          enum:
          - expired
          - probably_expired
          - compacted
          - settings_changed
          - other_model
          - first_request
          - dropped
          - not_cached
          - unknown
          - several
          type: string
          x-spec-enum-id: 03a5e20d7ac1b788
          minLength: 1
        description: |-
          * `expired` - expired
          * `probably_expired` - probably_expired
          * `compacted` - compacted
          * `settings_changed` - settings_changed
          * `other_model` - other_model
          * `first_request` - first_request
          * `dropped` - dropped
          * `not_cached` - not_cached
          * `unknown` - unknown
          * `several` - several
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: session_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: status
        schema:
          enum:
          - queued
          - running
          - completed
          - failed
          - interrupted
          type: string
          x-spec-enum-id: 42ff9a099d2e2379
          minLength: 1
        description: |-
          * `queued` - queued
          * `running` - running
          * `completed` - completed
          * `failed` - failed
          * `interrupted` - interrupted
      tags:
      - turns
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TurnPage'
          description: ''
  /api/v1/turns/{turn_id}:
    get:
      operationId: get_turns_turn_id
      description: Needs the scope `sessions:read`.
      summary: Get a turn
      parameters:
      - in: path
        name: turn_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - turns
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Turn'
          description: ''
  /api/v1/turns/{turn_id}/finish:
    post:
      operationId: post_turns_turn_id_finish
      description: Needs the scope `sessions:write`.
      summary: Finish an external turn
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: turn_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - turns
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TurnFinishRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TurnResult'
          description: ''
  /api/v1/turns/{turn_id}/heartbeat:
    post:
      operationId: post_turns_turn_id_heartbeat
      description: Needs the scope `sessions:write`.
      summary: Say that an external turn is still running
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: turn_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - turns
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RunningTurn'
          description: ''
  /api/v1/usage:
    get:
      operationId: get_usage
      description: Needs the scope `usage:read`.
      summary: Add up usage
      parameters:
      - in: query
        name: agent
        schema:
          type: string
          minLength: 1
      - in: query
        name: channel
        schema:
          type: string
          minLength: 1
      - in: query
        name: group_by
        schema:
          type: array
          items:
            enum:
            - day
            - agent
            - channel
            - kind
            type: string
            description: |-
              * `day` - day
              * `agent` - agent
              * `channel` - channel
              * `kind` - kind
            x-spec-enum-id: 8f8c6d8117e4b6fc
        description: With commas between.
      - in: query
        name: kind
        schema:
          enum:
          - human
          - job
          - summary
          - keep_warm
          - transcription
          type: string
          x-spec-enum-id: 4323cdde67ef3288
          minLength: 1
        description: |-
          * `human` - human
          * `job` - job
          * `summary` - summary
          * `keep_warm` - keep_warm
          * `transcription` - transcription
      - in: query
        name: since
        schema:
          type: string
          format: date
      - in: query
        name: until
        schema:
          type: string
          format: date
      tags:
      - usage
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UsageLineReport'
          description: ''
  /api/v1/webhooks:
    get:
      operationId: get_webhooks
      description: Needs the scope `events:read`.
      summary: List webhooks
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: disabled_reason
        schema:
          enum:
          - manual
          - gone
          - failing
          type: string
          x-spec-enum-id: 995fbc3a7dea8dce
          minLength: 1
        description: |-
          * `manual` - manual
          * `gone` - gone
          * `failing` - failing
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      tags:
      - webhooks
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookPage'
          description: ''
    post:
      operationId: post_webhooks
      description: Needs the scope `events:write`.
      summary: Create a webhook
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      tags:
      - webhooks
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewWebhookRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookWithSecret'
          description: ''
  /api/v1/webhooks/{webhook_id}:
    get:
      operationId: get_webhooks_webhook_id
      description: Needs the scope `events:read`.
      summary: Get a webhook
      parameters:
      - in: path
        name: webhook_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - webhooks
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
          description: ''
    patch:
      operationId: patch_webhooks_webhook_id
      description: Needs the scope `events:write`.
      summary: Change a webhook
      parameters:
      - in: path
        name: webhook_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - webhooks
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedWebhookChangeRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
          description: ''
    delete:
      operationId: delete_webhooks_webhook_id
      description: Needs the scope `events:write`.
      summary: Delete a webhook
      parameters:
      - in: path
        name: webhook_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - webhooks
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: No response body
  /api/v1/webhooks/{webhook_id}/attempts:
    get:
      operationId: get_webhooks_webhook_id_attempts
      description: Needs the scope `events:read`.
      summary: List a webhook's attempts
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: event_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: outcome
        schema:
          enum:
          - unknown
          - succeeded
          - failed
          type: string
          x-spec-enum-id: c2aeb6f938494168
          minLength: 1
        description: |-
          * `unknown` - unknown
          * `succeeded` - succeeded
          * `failed` - failed
      - in: query
        name: send_id
        schema:
          type: string
          minLength: 1
      - in: path
        name: webhook_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - webhooks
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookAttemptPage'
          description: ''
  /api/v1/webhooks/{webhook_id}/disable:
    post:
      operationId: post_webhooks_webhook_id_disable
      description: Needs the scope `events:write`.
      summary: Disable a webhook
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: webhook_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - webhooks
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
          description: ''
  /api/v1/webhooks/{webhook_id}/enable:
    post:
      operationId: post_webhooks_webhook_id_enable
      description: Needs the scope `events:write`.
      summary: Enable a webhook
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: webhook_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - webhooks
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Webhook'
          description: ''
  /api/v1/webhooks/{webhook_id}/rotate-secret:
    post:
      operationId: post_webhooks_webhook_id_rotate_secret
      description: Needs the scope `events:write`.
      summary: Rotate a webhook's secret
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: webhook_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - webhooks
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SecretRotationRequest'
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookWithSecret'
          description: ''
  /api/v1/webhooks/{webhook_id}/sends:
    get:
      operationId: get_webhooks_webhook_id_sends
      description: Needs the scope `events:read`.
      summary: List a webhook's sends
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: event_id
        schema:
          type: string
          minLength: 1
      - in: query
        name: limit
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
      - in: query
        name: order
        schema:
          enum:
          - asc
          - desc
          type: string
          x-spec-enum-id: eadf035d1a023852
          default: desc
          minLength: 1
        description: |-
          * `asc` - asc
          * `desc` - desc
      - in: query
        name: state
        schema:
          enum:
          - pending
          - sent
          - failed
          - event_deleted
          type: string
          x-spec-enum-id: 614c58dab6c416a3
          minLength: 1
        description: |-
          * `pending` - pending
          * `sent` - sent
          * `failed` - failed
          * `event_deleted` - event_deleted
      - in: path
        name: webhook_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - webhooks
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookSendPage'
          description: ''
  /api/v1/webhooks/{webhook_id}/sends/{send_id}/resend:
    post:
      operationId: post_webhooks_webhook_id_sends_send_id_resend
      description: Needs the scope `events:write`.
      summary: Send an event again
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: send_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      - in: path
        name: webhook_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - webhooks
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookSend'
          description: ''
  /api/v1/webhooks/{webhook_id}/test:
    post:
      operationId: post_webhooks_webhook_id_test
      description: Needs the scope `events:write`.
      summary: Send a test event
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: path
        name: webhook_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - webhooks
      security:
      - bearer: []
      responses:
        4XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: A problem
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookSend'
          description: ''
  /v1/chat/completions:
    post:
      operationId: post_v1_chat_completions
      description: Needs the scope `messages:write`.
      summary: Ask an agent, in the form of OpenAI's Chat Completions
      parameters:
      - in: header
        name: Idempotency-Key
        schema:
          type: string
          maxLength: 255
        description: A repeat within 24 hours gets the first response, and does nothing.
      - in: header
        name: X-Chat-Id
        schema:
          type: string
        description: The chat whose history is kept.
      tags:
      - chat
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewCompletionRequest'
        required: true
      security:
      - bearer: []
      responses:
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OpenAIError'
          description: ''
        5XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OpenAIError'
          description: ''
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChatCompletion'
            text/event-stream:
              schema:
                type: string
          description: ''
  /v1/models:
    get:
      operationId: get_v1_models
      description: Needs the scope `messages:write`.
      summary: List the agents as models
      tags:
      - models
      security:
      - bearer: []
      responses:
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OpenAIError'
          description: ''
        5XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OpenAIError'
          description: ''
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OpenAIModelList'
          description: ''
  /v1/models/{model_id}:
    get:
      operationId: get_v1_models_model_id
      description: Needs the scope `messages:write`.
      summary: Read an agent as a model
      parameters:
      - in: path
        name: model_id
        schema:
          type: string
          pattern: ^[A-Za-z0-9_-]+$
        required: true
      tags:
      - models
      security:
      - bearer: []
      responses:
        4XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OpenAIError'
          description: ''
        5XX:
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OpenAIError'
          description: ''
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OpenAIModel'
          description: ''
components:
  schemas:
    AddedStaff:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        username:
          type: string
        email:
          type: string
          nullable: true
        role:
          enum:
          - viewer
          - operator
          - owner
          type: string
          x-spec-enum-id: 1677e69ee0563b77
          description: |-
            Viewers only read. Operators act on chats, users and jobs. Owners also change settings.

            * `viewer` - Viewer
            * `operator` - Operator
            * `owner` - Owner
        reads_transcripts:
          type: boolean
          description: May see, search and export what was said.
        created_at:
          type: string
          format: date-time
          readOnly: true
        password:
          type: string
          nullable: true
          readOnly: true
          description: If one was generated. Shown only now.
      required:
      - created_at
      - email
      - id
      - password
      - username
    Agent:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        slug:
          type: string
          pattern: ^[a-z0-9][a-z0-9_-]*$
          maxLength: 50
        backend:
          enum:
          - openai
          - anthropic
          - named
          - http
          - claude_code
          - dify
          - a2a
          - external
          - echo
          type: string
          description: |-
            * `openai` - openai
            * `anthropic` - anthropic
            * `named` - named
            * `http` - http
            * `claude_code` - claude_code
            * `dify` - dify
            * `a2a` - a2a
            * `external` - external
            * `echo` - echo (no model)
          x-spec-enum-id: 993a75d103716cc5
          title: Back end
        model:
          type: string
          nullable: true
          description: With the back end `named`, the slug of a named model.
        base_url:
          type: string
          nullable: true
        system_prompt:
          type: string
        secrets:
          type: array
          items:
            type: string
          readOnly: true
          description: The names of those that are set.
        created_at:
          type: string
          format: date-time
          readOnly: true
        max_turns:
          type: integer
          maximum: 1000
          minimum: 1
          description: The most model steps in one turn.
        max_history_messages:
          type: integer
          maximum: 1000000
          minimum: 2
          nullable: true
          description: A longer history is compacted.
        context_window:
          type: integer
          maximum: 100000000
          minimum: 256
          nullable: true
          description: In tokens. Empty means the vendor's figure, where the model
            is known.
        max_output_tokens:
          type: integer
          maximum: 1000000
          minimum: 1
          nullable: true
        extra_body:
          type: object
          additionalProperties: {}
        timeout_seconds:
          type: integer
          maximum: 3600
          minimum: 1
          description: The longest silence before or inside a reply.
        max_retries:
          type: integer
          maximum: 10
          minimum: 0
        scheduling:
          type: boolean
          description: Lets the agent create jobs, and tells it each message's local
            time.
        memory:
          type: boolean
          description: Lets the agent search earlier conversations, and keep facts
            about people.
        debounce_ms:
          type: integer
          maximum: 10000
          minimum: 0
          description: Wait this long after a message, so that a burst gets one answer.
        accepts_images:
          type: boolean
          nullable: true
          description: Whether the model can see pictures. Unknown means the back
            end's default.
        accepts_pdf:
          type: boolean
          nullable: true
          description: Whether the model reads whole PDFs, not just text. Unknown
            means the back end's default.
        keep_warm:
          $ref: '#/components/schemas/Warming'
        prices:
          $ref: '#/components/schemas/Prices'
        locked:
          type: boolean
          description: Only the operator can change the back end, model, key, URL
            and prices.
        unhealthy_since:
          type: string
          format: date-time
          nullable: true
          readOnly: true
          description: '`health.since` while it is failing.'
        unhealthy_reason:
          type: string
          nullable: true
          readOnly: true
        warning:
          type: string
          nullable: true
        prices_in_force:
          allOf:
          - $ref: '#/components/schemas/Prices'
          readOnly: true
          description: Its own prices, and else today's list prices for a short prompt.
        context_window_in_force:
          type: integer
          nullable: true
          description: Its own, or the vendor's.
        health:
          $ref: '#/components/schemas/Health'
        mcp_servers:
          type: array
          items:
            $ref: '#/components/schemas/McpServer'
          readOnly: true
        while_busy:
          enum:
          - steer
          - queue
          - interrupt
          type: string
          x-spec-enum-id: 79981fdca5c7ab97
          description: |-
            What becomes of a message whose sender is still being answered.

            * `steer` - steer (joins the answer at its next step)
            * `queue` - queue (waits for the answer)
            * `interrupt` - interrupt (the answer starts again)
        tools:
          $ref: '#/components/schemas/ToolLists'
        cannot:
          type: array
          items:
            enum:
            - undo
            - retry
            - compact
            - system_prompt
            - mcp_config
            - tool_lists
            - approvals
            - memory
            - keep_warm
            type: string
            description: |-
              * `undo` - undo
              * `retry` - retry
              * `compact` - compact
              * `system_prompt` - system_prompt
              * `mcp_config` - mcp_config
              * `tool_lists` - tool_lists
              * `approvals` - approvals
              * `memory` - memory
              * `keep_warm` - keep_warm
            x-spec-enum-id: 2fc565f71d0c4fff
          description: What its back end lacks.
        fallbacks:
          type: array
          items:
            type: string
        model_choices:
          type: array
          items:
            type: string
        transcriber:
          type: string
          nullable: true
      required:
      - backend
      - base_url
      - cannot
      - context_window_in_force
      - created_at
      - extra_body
      - fallbacks
      - health
      - id
      - keep_warm
      - mcp_servers
      - model
      - model_choices
      - prices
      - prices_in_force
      - secrets
      - tools
      - transcriber
      - unhealthy_reason
      - unhealthy_since
      - warning
    AgentCheck:
      type: object
      properties:
        ok:
          type: boolean
        detail:
          type: string
        health:
          $ref: '#/components/schemas/Health'
        fallbacks:
          type: array
          items:
            $ref: '#/components/schemas/Fallback'
        mcp_servers:
          type: array
          items:
            $ref: '#/components/schemas/McpServer'
      required:
      - detail
      - fallbacks
      - health
      - mcp_servers
      - ok
    AgentPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Agent'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    AlertChat:
      type: object
      properties:
        channel:
          type: string
          nullable: true
          description: Null if nobody gets alerts.
        chat_id:
          type: string
          nullable: true
        chat_type:
          type: string
          nullable: true
        thread_id:
          type: string
          nullable: true
        problem:
          type: string
          nullable: true
          description: Why the last alert has not arrived.
        warnings:
          type: array
          items:
            type: string
          description: Why an alert may not arrive.
      required:
      - channel
      - chat_id
      - chat_type
      - problem
      - thread_id
      - warnings
    ApiKey:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        name:
          type: string
          maxLength: 100
        hint:
          type: string
          nullable: true
        scopes:
          type: array
          items:
            type: string
        created_at:
          type: string
          format: date-time
          readOnly: true
        expires_at:
          type: string
          format: date-time
          nullable: true
        revoked_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
      required:
      - created_at
      - hint
      - id
      - name
      - revoked_at
      - scopes
    ApiKeyPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/ApiKey'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Appended:
      type: object
      properties:
        session:
          $ref: '#/components/schemas/Session'
        messages:
          type: array
          items:
            $ref: '#/components/schemas/Message'
      required:
      - messages
      - session
    AppendedCallRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        id:
          type: string
          minLength: 1
          pattern: ^[A-Za-z0-9_-]{1,64}$
        name:
          type: string
          minLength: 1
          pattern: ^[A-Za-z0-9_-]{1,64}$
        arguments:
          type: string
          default: '{}'
      required:
      - id
      - name
      additionalProperties: false
    AppendedMessageRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        role:
          enum:
          - user
          - assistant
          - tool
          type: string
          description: |-
            * `user` - user
            * `assistant` - assistant
            * `tool` - tool
          x-spec-enum-id: abd62224a9a07971
        content:
          type: string
          default: ''
        message_id:
          type: string
          default: ''
        usage:
          $ref: '#/components/schemas/TurnUsageRequest'
        sender_id:
          type: string
          minLength: 1
        automated:
          type: boolean
          default: false
        tool_calls:
          type: array
          items:
            $ref: '#/components/schemas/AppendedCallRequest'
          maxItems: 100
        tool_call_id:
          type: string
          minLength: 1
          pattern: ^[A-Za-z0-9_-]{1,64}$
        is_error:
          type: boolean
          default: false
      required:
      - role
      additionalProperties: false
    AppendingRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        messages:
          type: array
          items:
            $ref: '#/components/schemas/AppendedMessageRequest'
          maxItems: 100
          minItems: 1
        turn_id:
          type: string
          minLength: 1
      required:
      - messages
      additionalProperties: false
    Applied:
      type: object
      properties:
        changes:
          type: object
          additionalProperties:
            type: string
        generated_keys:
          type: object
          additionalProperties:
            type: string
          description: Shown only now.
        webhook_urls:
          type: object
          additionalProperties:
            type: string
        warnings:
          type: array
          items:
            type: string
      required:
      - changes
      - generated_keys
      - warnings
      - webhook_urls
    Approval:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        session_id:
          type: string
        turn_id:
          type: string
        tool:
          type: string
          maxLength: 64
        arguments:
          type: string
          description: A JSON object, exactly as the tool gets it.
        code:
          type: string
          readOnly: true
        asker_id:
          type: string
          nullable: true
          description: The contact who asked. Null if several did, or nobody.
        needs_staff:
          type: boolean
        status:
          enum:
          - pending
          - approved
          - denied
          type: string
          description: |-
            * `pending` - Pending
            * `approved` - Approved
            * `denied` - Denied
          x-spec-enum-id: 2561b3a52f6e96ae
        created_at:
          type: string
          format: date-time
          readOnly: true
        expires_at:
          type: string
          format: date-time
        decided_at:
          type: string
          format: date-time
          nullable: true
        decided_by:
          type: string
          nullable: true
          description: 'One of: user, admin, staff, api, timeout, new_message, turn_ended,
            nobody_to_ask.'
        decider_id:
          type: string
          nullable: true
          description: The contact who decided in the chat.
        started_at:
          type: string
          format: date-time
          nullable: true
          description: When the approved call was made.
      required:
      - arguments
      - asker_id
      - code
      - created_at
      - decided_by
      - decider_id
      - expires_at
      - id
      - session_id
      - tool
      - turn_id
    ApprovalPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Approval'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    AuditEntry:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        created_at:
          type: string
          format: date-time
          readOnly: true
        actor:
          type: string
          maxLength: 300
        action:
          type: string
          maxLength: 32
        subject_type:
          type: string
          maxLength: 32
        subject_id:
          type: string
          maxLength: 48
        detail:
          type: string
      required:
      - action
      - actor
      - created_at
      - id
      - subject_id
      - subject_type
    AuditEntryPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/AuditEntry'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Budget:
      type: object
      properties:
        exhausted:
          type: boolean
        returns_at:
          type: string
          format: date-time
          nullable: true
        limits:
          type: array
          items:
            $ref: '#/components/schemas/Limit'
        currency:
          type: string
          nullable: true
        refused_agents:
          type: array
          items:
            type: string
          description: Those that a limit in money stops until they have prices.
      required:
      - currency
      - exhausted
      - limits
      - refused_agents
      - returns_at
    Cache:
      type: object
      properties:
        ttl:
          type: string
        expires_at:
          type: string
          format: date-time
          nullable: true
        tokens:
          type: integer
      required:
      - expires_at
      - tokens
      - ttl
    CacheFieldsRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        expires_at:
          type: string
          format: date-time
          nullable: true
        ttl:
          enum:
          - 5m
          - 1h
          type: string
          description: |-
            * `5m` - 5m
            * `1h` - 1h
          x-spec-enum-id: da406a65f82e00e8
          default: 1h
        tokens:
          type: integer
          maximum: 100000000
          minimum: 0
          default: 0
        usage:
          $ref: '#/components/schemas/UsageFieldsRequest'
      required:
      - expires_at
      additionalProperties: false
    CacheMiss:
      type: object
      properties:
        cause:
          enum:
          - expired
          - probably_expired
          - compacted
          - settings_changed
          - other_model
          - first_request
          - dropped
          - not_cached
          - unknown
          type: string
          description: |-
            * `expired` - expired
            * `probably_expired` - probably_expired
            * `compacted` - compacted
            * `settings_changed` - settings_changed
            * `other_model` - other_model
            * `first_request` - first_request
            * `dropped` - dropped
            * `not_cached` - not_cached
            * `unknown` - unknown
          x-spec-enum-id: c22f378e5a1c578f
        tokens:
          type: integer
          description: Those that a warm cache would have held.
        idle_seconds:
          type: integer
          nullable: true
          description: Since the last request or refresh.
        changed:
          type: array
          items:
            enum:
            - system_prompt
            - tools
            - extra_body
            - credentials
            type: string
            description: |-
              * `system_prompt` - system_prompt
              * `tools` - tools
              * `extra_body` - extra_body
              * `credentials` - credentials
            x-spec-enum-id: fcf996ea9e3395d9
      required:
      - cause
      - changed
      - idle_seconds
      - tokens
    Channel:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        slug:
          description: Empty means the platform's name.
          oneOf:
          - type: string
            pattern: ^[a-z0-9][a-z0-9_-]*$
            maxLength: 50
          - type: string
            maxLength: 0
        platform:
          enum:
          - telegram
          - feishu
          - slack
          - discord
          - dingtalk
          - wecom
          - wecom_bot
          - weixin
          - weixin_oa
          - web
          - webhook
          - api_server
          type: string
          description: |-
            * `telegram` - telegram
            * `feishu` - feishu
            * `slack` - slack
            * `discord` - discord
            * `dingtalk` - dingtalk
            * `wecom` - wecom
            * `wecom_bot` - wecom_bot
            * `weixin` - weixin
            * `weixin_oa` - weixin_oa
            * `web` - web
            * `webhook` - webhook
            * `api_server` - api_server
          x-spec-enum-id: 55cb27e4687067ff
        agent:
          type: string
          nullable: true
        enabled:
          type: boolean
        mode:
          enum:
          - webhook
          - connect
          - ''
          type: string
          x-spec-enum-id: 461644dfe2e86703
          description: |-
            Empty means the platform's default mode.

            * `webhook` - Webhook
            * `connect` - connect (polls or holds a socket)
        webhook_url:
          type: string
          nullable: true
        bot_name:
          type: string
          nullable: true
        created_at:
          type: string
          format: date-time
          readOnly: true
        access:
          enum:
          - open
          - allowlist
          - pairing
          - ''
          type: string
          x-spec-enum-id: 654903dec98ceaa8
          description: |-
            Empty means pairing where anyone on the internet can find the bot, and open elsewhere.

            * `open` - Open
            * `allowlist` - Allowlist
            * `pairing` - Pairing
        allowlist:
          type: array
          items:
            type: string
        admins:
          type: array
          items:
            type: string
        group_sessions:
          enum:
          - per_thread
          - shared
          - per_member
          type: string
          description: |-
            * `per_thread` - shared, each thread its own
            * `shared` - shared, threads included
            * `per_member` - one per member and thread
          x-spec-enum-id: 38b862fbfa363d30
        group_control:
          enum:
          - anyone
          - admins
          type: string
          x-spec-enum-id: 7e5648e75d36aacb
          description: |-
            Who may change a shared group's session with a command.

            * `anyone` - Anyone
            * `admins` - Admins
        group_replies:
          enum:
          - mention
          - all
          type: string
          x-spec-enum-id: bd0f79e46bc56039
          description: |-
            With all, the agent gets every group message, and may stay silent.

            * `mention` - Mention
            * `all` - All
        group_context:
          type: integer
          maximum: 200
          minimum: 0
          description: How many recent group messages to keep, and show the agent
            when it is addressed.
        threads_problem:
          type: string
          nullable: true
          description: Why the platform does not give a thread's earlier messages.
        messages_per_minute:
          type: integer
          maximum: 1000
          minimum: 0
          nullable: true
          description: For each user, across their chats. Empty means 30, or no limit
            on api_server. 0 lifts the limit.
        jobs_per_user:
          type: integer
          maximum: 1000000
          minimum: 0
          nullable: true
          description: Active and paused jobs, across the user's chats. Empty means
            50, or no limit on api_server. 0 lifts the limit.
        job_runs_per_day:
          type: integer
          maximum: 1000000
          minimum: 0
          nullable: true
          description: Runs of each user's jobs that call the model. Empty means 200,
            or no limit on api_server. 0 lifts the limit.
        streaming:
          type: boolean
          description: Shows each answer while it is written, where the platform allows.
        streaming_problem:
          type: string
          nullable: true
          description: Why answers come whole although streaming is on.
        page_url:
          type: string
          nullable: true
          description: A web chat's page. Its embedding script is /widget.js under
            it.
        allowed_origins:
          type: array
          items:
            type: string
        allow_anonymous:
          type: boolean
          description: Lets visitors use a web chat without being signed in to your
            site.
        turns_per_day:
          type: integer
          maximum: 1000000
          minimum: 0
          description: For a whole web chat. 0 lifts the limit.
        turns_per_address:
          type: integer
          maximum: 1000000
          minimum: 0
          description: A day, for the anonymous visitors at one IP address. 0 lifts
            the limit.
        turns_per_visitor:
          type: integer
          maximum: 1000000
          minimum: 0
          description: A day, for each visitor of a web chat. 0 lifts the limit.
        upload_mb_per_day:
          type: integer
          maximum: 1000000
          minimum: 0
          description: For a whole web chat. One visitor or address may use a quarter.
            0 allows no uploads.
        health:
          $ref: '#/components/schemas/Health'
        unhealthy_since:
          type: string
          format: date-time
          nullable: true
          readOnly: true
          description: '`health.since` while it is failing.'
        unhealthy_reason:
          type: string
          nullable: true
          readOnly: true
        connection:
          type: string
          nullable: true
          readOnly: true
        api_base:
          type: string
          nullable: true
        credentials:
          type: array
          items:
            type: string
          readOnly: true
          description: The names of those that are set.
      required:
      - admins
      - agent
      - allowed_origins
      - allowlist
      - api_base
      - bot_name
      - connection
      - created_at
      - credentials
      - health
      - id
      - page_url
      - platform
      - streaming_problem
      - threads_problem
      - unhealthy_reason
      - unhealthy_since
      - webhook_url
    ChannelFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        platform:
          enum:
          - telegram
          - feishu
          - slack
          - discord
          - dingtalk
          - wecom
          - wecom_bot
          - weixin
          - weixin_oa
          - web
          - webhook
          - api_server
          - null
          type: string
          description: |-
            * `telegram` - telegram
            * `feishu` - feishu
            * `slack` - slack
            * `discord` - discord
            * `dingtalk` - dingtalk
            * `wecom` - wecom
            * `wecom_bot` - wecom_bot
            * `weixin` - weixin
            * `weixin_oa` - weixin_oa
            * `web` - web
            * `webhook` - webhook
            * `api_server` - api_server
          x-spec-enum-id: 55cb27e4687067ff
          nullable: true
        slug:
          type: string
          nullable: true
        agent:
          type: string
          nullable: true
        enabled:
          type: boolean
          nullable: true
        mode:
          enum:
          - webhook
          - connect
          - null
          type: string
          description: |-
            * `webhook` - Webhook
            * `connect` - connect (polls or holds a socket)
          x-spec-enum-id: 461644dfe2e86703
          nullable: true
        access:
          enum:
          - open
          - allowlist
          - pairing
          - null
          type: string
          description: |-
            * `open` - Open
            * `allowlist` - Allowlist
            * `pairing` - Pairing
          x-spec-enum-id: 654903dec98ceaa8
          nullable: true
        allowlist:
          type: array
          items:
            type: string
          nullable: true
        messages_per_minute:
          type: integer
          nullable: true
        jobs_per_user:
          type: integer
          nullable: true
        job_runs_per_day:
          type: integer
          nullable: true
        allowed_origins:
          type: array
          items:
            type: string
            minLength: 1
          nullable: true
        allow_anonymous:
          type: boolean
          nullable: true
        turns_per_day:
          type: integer
          nullable: true
        turns_per_address:
          type: integer
          nullable: true
        turns_per_visitor:
          type: integer
          nullable: true
        upload_mb_per_day:
          type: integer
          nullable: true
        group_sessions:
          enum:
          - per_thread
          - shared
          - per_member
          - null
          type: string
          description: |-
            * `per_thread` - shared, each thread its own
            * `shared` - shared, threads included
            * `per_member` - one per member and thread
          x-spec-enum-id: 38b862fbfa363d30
          nullable: true
        group_control:
          enum:
          - anyone
          - admins
          - null
          type: string
          description: |-
            * `anyone` - Anyone
            * `admins` - Admins
          x-spec-enum-id: 7e5648e75d36aacb
          nullable: true
        group_replies:
          enum:
          - mention
          - all
          - null
          type: string
          description: |-
            * `mention` - Mention
            * `all` - All
          x-spec-enum-id: bd0f79e46bc56039
          nullable: true
        group_context:
          type: integer
          nullable: true
        admins:
          type: array
          items:
            type: string
          nullable: true
        streaming:
          type: boolean
          nullable: true
        api_base:
          type: string
          nullable: true
        credentials:
          type: object
          additionalProperties:
            type: string
            nullable: true
          nullable: true
      additionalProperties: false
    ChannelPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Channel'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Chat:
      type: object
      properties:
        id:
          type: string
        session_key:
          type: string
        origin:
          $ref: '#/components/schemas/Origin'
        name:
          type: string
          nullable: true
        person_name:
          type: string
          nullable: true
        timezone:
          type: string
          nullable: true
        model:
          type: string
          nullable: true
          readOnly: true
          description: The chosen model's slug. Null for the agent's own.
        created_at:
          type: string
          format: date-time
        paused_at:
          type: string
          format: date-time
          nullable: true
        asked_by:
          type: string
          nullable: true
          description: user or agent, while a person has been asked for and has not
            come.
        taken_over_by:
          type: string
          nullable: true
        waiting_since:
          type: string
          format: date-time
          nullable: true
          description: For an answer from a person.
        open_session:
          allOf:
          - $ref: '#/components/schemas/Session'
          nullable: true
          readOnly: true
      required:
      - asked_by
      - created_at
      - id
      - model
      - name
      - open_session
      - origin
      - paused_at
      - person_name
      - session_key
      - taken_over_by
      - timezone
      - waiting_since
    ChatCompletion:
      type: object
      properties:
        id:
          type: string
        object:
          type: string
        created:
          type: integer
        model:
          type: string
        choices:
          type: array
          items:
            $ref: '#/components/schemas/CompletionChoice'
        usage:
          $ref: '#/components/schemas/CompletionUsage'
        throughline:
          $ref: '#/components/schemas/CompletionSource'
      required:
      - choices
      - created
      - id
      - model
      - object
      - throughline
      - usage
    ChatPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Chat'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Check:
      type: object
      properties:
        ok:
          type: boolean
        detail:
          type: string
        health:
          $ref: '#/components/schemas/Health'
      required:
      - detail
      - health
      - ok
    CodeRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        code:
          type: string
          minLength: 1
          maxLength: 100
      required:
      - code
      additionalProperties: false
    CompletionAnswer:
      type: object
      properties:
        role:
          type: string
        content:
          type: string
        refusal:
          type: string
          nullable: true
      required:
      - content
      - refusal
      - role
    CompletionChoice:
      type: object
      properties:
        index:
          type: integer
        message:
          $ref: '#/components/schemas/CompletionAnswer'
        logprobs:
          type: object
          additionalProperties: {}
          nullable: true
        finish_reason:
          type: string
      required:
      - finish_reason
      - index
      - logprobs
      - message
    CompletionMessageRequest:
      type: object
      description: Ignores unknown keys, and reads a null as a missing key.
      properties:
        role:
          enum:
          - system
          - developer
          - user
          - assistant
          type: string
          description: |-
            * `system` - system
            * `developer` - developer
            * `user` - user
            * `assistant` - assistant
          x-spec-enum-id: 2a4cbf09b9073f80
        content:
          oneOf:
          - type: string
          - type: array
            items:
              type: object
          default: ''
      required:
      - role
    CompletionSource:
      type: object
      properties:
        session_id:
          type: string
          nullable: true
        turn_id:
          type: string
          nullable: true
        notice:
          type: string
          nullable: true
        attachments:
          type: array
          items:
            $ref: '#/components/schemas/SentFile'
      required:
      - notice
      - session_id
      - turn_id
    CompletionUsage:
      type: object
      properties:
        prompt_tokens:
          type: integer
        completion_tokens:
          type: integer
        total_tokens:
          type: integer
        prompt_tokens_details:
          type: object
          additionalProperties:
            type: integer
      required:
      - completion_tokens
      - prompt_tokens
      - prompt_tokens_details
      - total_tokens
    Contact:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        name:
          type: string
          maxLength: 255
        is_placeholder:
          type: boolean
          readOnly: true
      required:
      - id
      - is_placeholder
    ContactDetail:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        name:
          type: string
          maxLength: 255
        is_placeholder:
          type: boolean
          readOnly: true
        linked_ids:
          type: array
          items:
            type: string
          readOnly: true
          description: The own ids of the contacts that joined it.
        created_at:
          type: string
          format: date-time
          readOnly: true
      required:
      - created_at
      - id
      - is_placeholder
      - linked_ids
    ContactDetailPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/ContactDetail'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    ContinuationRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        query:
          type: string
        system_prompt:
          type: string
          nullable: true
        custom_instructions:
          type: string
          nullable: true
        max_turns:
          type: integer
          maximum: 1000
          minimum: 1
          nullable: true
        mcp_config:
          type: object
          nullable: true
        keep_warm:
          type: boolean
          nullable: true
        wait:
          type: boolean
          default: false
        allow_unfinished:
          type: boolean
          default: false
      required:
      - query
      additionalProperties: false
    CreatedApiKey:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        name:
          type: string
          maxLength: 100
        hint:
          type: string
          nullable: true
        scopes:
          type: array
          items:
            type: string
        created_at:
          type: string
          format: date-time
          readOnly: true
        expires_at:
          type: string
          format: date-time
          nullable: true
        revoked_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
        key:
          type: string
          readOnly: true
          description: Shown only now.
      required:
      - created_at
      - hint
      - id
      - key
      - name
      - revoked_at
      - scopes
    CreatedInvitation:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        note:
          type: string
          nullable: true
        role:
          enum:
          - viewer
          - operator
          - owner
          type: string
          x-spec-enum-id: 1677e69ee0563b77
          description: |-
            Viewers only read. Operators act on chats, users and jobs. Owners also change settings.

            * `viewer` - Viewer
            * `operator` - Operator
            * `owner` - Owner
        reads_transcripts:
          type: boolean
          description: May see, search and export what was said.
        state:
          enum:
          - open
          - accepted
          - revoked
          - expired
          type: string
          description: |-
            * `open` - open
            * `accepted` - accepted
            * `revoked` - revoked
            * `expired` - expired
          x-spec-enum-id: 852d2c52b648d0a2
        created_at:
          type: string
          format: date-time
          readOnly: true
        expires_at:
          type: string
          format: date-time
          readOnly: true
        revoked_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
        accepted_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
        accepted_by:
          type: string
          nullable: true
          description: The username of whoever joined.
        url:
          type: string
          readOnly: true
          description: The link to pass on. Shown only now.
      required:
      - accepted_at
      - accepted_by
      - created_at
      - expires_at
      - id
      - note
      - revoked_at
      - state
      - url
    CreatedJob:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        number:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          description: The number that /jobs shows.
        agent:
          type: string
        origin:
          allOf:
          - $ref: '#/components/schemas/Origin'
          nullable: true
          readOnly: true
        deliver:
          enum:
          - origin
          - local
          type: string
          description: |-
            * `origin` - Origin
            * `local` - Local
          x-spec-enum-id: ffc8947c18484138
        text:
          type: string
          nullable: true
        prompt:
          type: string
          nullable: true
        schedule:
          type: string
          description: 'As in: in 20m, every 2h, or 0 9 * * 1-5'
          maxLength: 200
        schedule_in_words:
          type: string
          readOnly: true
        timezone:
          type: string
          description: Empty means the chat's time zone, or else the tenant's.
          maxLength: 64
        next_run_at:
          type: string
          format: date-time
          nullable: true
        ends_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
          description: The end that its schedule names, as in until Friday.
        repeat:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          nullable: true
          description: Finish after this many runs.
        run_count:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
        max_late_minutes:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          nullable: true
          description: A run that is later than this is recorded as missed. Empty
            means no limit.
        state:
          enum:
          - active
          - paused
          - finished
          - cancelled
          type: string
          description: |-
            * `active` - Active
            * `paused` - Paused
            * `finished` - Finished
            * `cancelled` - Cancelled
          x-spec-enum-id: 152ee35f5334e9f8
        state_cause:
          type: string
          nullable: true
        state_actor:
          type: string
          nullable: true
        created_by:
          type: string
          maxLength: 300
        created_at:
          type: string
          format: date-time
          readOnly: true
        warning:
          type: string
          nullable: true
          readOnly: true
      required:
      - agent
      - created_at
      - created_by
      - ends_at
      - id
      - next_run_at
      - origin
      - prompt
      - schedule
      - schedule_in_words
      - state_actor
      - state_cause
      - text
      - warning
    DeliveredFile:
      type: object
      properties:
        attachment_id:
          type: string
          nullable: true
          description: Null once the file has been deleted.
        name:
          type: string
      required:
      - attachment_id
      - name
    Delivery:
      type: object
      properties:
        id:
          type: string
        chat_id:
          type: string
        turn_id:
          type: string
          nullable: true
        run_id:
          type: string
          nullable: true
        kind:
          enum:
          - answer
          - job_answer
          - job_text
          - staff
          - outreach
          - notice
          - command_reply
          - refusal
          - apology
          - approval
          - alert
          type: string
          description: |-
            * `answer` - answer
            * `job_answer` - job_answer
            * `job_text` - job_text
            * `staff` - staff
            * `outreach` - outreach
            * `notice` - notice
            * `command_reply` - command_reply
            * `refusal` - refusal
            * `apology` - apology
            * `approval` - approval
            * `alert` - alert
          x-spec-enum-id: ad809bcc9690eeb5
        part:
          type: integer
        part_count:
          type: integer
        thread_id:
          type: string
          nullable: true
        text:
          type: string
        file:
          allOf:
          - $ref: '#/components/schemas/DeliveredFile'
          nullable: true
          readOnly: true
        state:
          enum:
          - pending
          - sent
          - failed
          - held
          - withdrawn
          type: string
          description: |-
            * `pending` - pending
            * `sent` - sent
            * `failed` - failed
            * `held` - held
            * `withdrawn` - withdrawn
          x-spec-enum-id: b3bf187e6db0bbaa
        error:
          type: string
          nullable: true
        attempt_count:
          type: integer
        external_id:
          type: string
          nullable: true
        created_at:
          type: string
          format: date-time
        held_at:
          type: string
          format: date-time
          nullable: true
        retried_at:
          type: string
          format: date-time
          nullable: true
        finished_at:
          type: string
          format: date-time
          nullable: true
        shown_at:
          type: string
          format: date-time
          nullable: true
          description: 'On api_server: when a socket that is bound to the chat first
            got it.'
      required:
      - attempt_count
      - chat_id
      - created_at
      - error
      - external_id
      - file
      - finished_at
      - held_at
      - id
      - kind
      - part
      - part_count
      - retried_at
      - run_id
      - shown_at
      - state
      - text
      - thread_id
      - turn_id
    DeliveryAttempt:
      type: object
      properties:
        created_at:
          type: string
          format: date-time
        formatted:
          type: boolean
        outcome:
          type: string
        detail:
          type: string
          nullable: true
      required:
      - created_at
      - detail
      - formatted
      - outcome
    DeliveryPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Delivery'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    DeliveryWithAttempts:
      type: object
      properties:
        id:
          type: string
        chat_id:
          type: string
        turn_id:
          type: string
          nullable: true
        run_id:
          type: string
          nullable: true
        kind:
          enum:
          - answer
          - job_answer
          - job_text
          - staff
          - outreach
          - notice
          - command_reply
          - refusal
          - apology
          - approval
          - alert
          type: string
          description: |-
            * `answer` - answer
            * `job_answer` - job_answer
            * `job_text` - job_text
            * `staff` - staff
            * `outreach` - outreach
            * `notice` - notice
            * `command_reply` - command_reply
            * `refusal` - refusal
            * `apology` - apology
            * `approval` - approval
            * `alert` - alert
          x-spec-enum-id: ad809bcc9690eeb5
        part:
          type: integer
        part_count:
          type: integer
        thread_id:
          type: string
          nullable: true
        text:
          type: string
        file:
          allOf:
          - $ref: '#/components/schemas/DeliveredFile'
          nullable: true
          readOnly: true
        state:
          enum:
          - pending
          - sent
          - failed
          - held
          - withdrawn
          type: string
          description: |-
            * `pending` - pending
            * `sent` - sent
            * `failed` - failed
            * `held` - held
            * `withdrawn` - withdrawn
          x-spec-enum-id: b3bf187e6db0bbaa
        error:
          type: string
          nullable: true
        attempt_count:
          type: integer
        external_id:
          type: string
          nullable: true
        created_at:
          type: string
          format: date-time
        held_at:
          type: string
          format: date-time
          nullable: true
        retried_at:
          type: string
          format: date-time
          nullable: true
        finished_at:
          type: string
          format: date-time
          nullable: true
        shown_at:
          type: string
          format: date-time
          nullable: true
          description: 'On api_server: when a socket that is bound to the chat first
            got it.'
        attempts:
          type: array
          items:
            $ref: '#/components/schemas/DeliveryAttempt'
      required:
      - attempt_count
      - attempts
      - chat_id
      - created_at
      - error
      - external_id
      - file
      - finished_at
      - held_at
      - id
      - kind
      - part
      - part_count
      - retried_at
      - run_id
      - shown_at
      - state
      - text
      - thread_id
      - turn_id
    EarlierSessionRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        session_id:
          type: string
          minLength: 1
      required:
      - session_id
      additionalProperties: false
    Erasure:
      type: object
      properties:
        id:
          type: string
        deleted_chats:
          type: integer
        deleted_sessions:
          type: integer
        shared_chats:
          type: integer
        finished_at:
          type: string
          format: date-time
          nullable: true
      required:
      - deleted_chats
      - deleted_sessions
      - finished_at
      - id
      - shared_chats
    Event:
      type: object
      description: What was said is shown only if the context has `with_content`.
      properties:
        id:
          type: string
        type:
          enum:
          - session.created
          - session.reset
          - session.archived
          - turn.requested
          - turn.finished
          - message.sent
          - message.received_while_paused
          - chat.person_requested
          - chat.person_request_ended
          - approval.requested
          - approval.decided
          - feedback.given
          - feedback.removed
          - contact.linked
          - contact.unlinked
          - delivery.failed
          - delivery.held
          - job.ran
          - budget.warning
          - budget.exhausted
          - keep_warm.nudge
          - keep_warm.stopped
          - model.fallback
          - health.failing
          - health.recovered
          - webhook.test
          type: string
          description: |-
            * `session.created` - Session Created
            * `session.reset` - Session Reset
            * `session.archived` - Session Archived
            * `turn.requested` - Turn Requested
            * `turn.finished` - Turn Finished
            * `message.sent` - Message Sent
            * `message.received_while_paused` - Message While Paused
            * `chat.person_requested` - Person Requested
            * `chat.person_request_ended` - Person Request Ended
            * `approval.requested` - Approval Requested
            * `approval.decided` - Approval Decided
            * `feedback.given` - Feedback Given
            * `feedback.removed` - Feedback Removed
            * `contact.linked` - Contact Linked
            * `contact.unlinked` - Contact Unlinked
            * `delivery.failed` - Delivery Failed
            * `delivery.held` - Delivery Held
            * `job.ran` - Job Ran
            * `budget.warning` - Budget Warning
            * `budget.exhausted` - Budget Exhausted
            * `keep_warm.nudge` - Keep Warm Nudge
            * `keep_warm.stopped` - Keep Warm Stopped
            * `model.fallback` - Model Fallback
            * `health.failing` - Health Failing
            * `health.recovered` - Health Recovered
            * `webhook.test` - Webhook Test
          x-spec-enum-id: 1ebe039011405f63
        created_at:
          type: string
          format: date-time
          readOnly: true
        session_id:
          type: string
          nullable: true
        data:
          type: object
          additionalProperties: {}
      required:
      - created_at
      - data
      - id
      - session_id
      - type
    EventPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Event'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Export:
      type: object
      properties:
        session:
          $ref: '#/components/schemas/Session'
        messages:
          type: array
          items:
            $ref: '#/components/schemas/Message'
      required:
      - messages
      - session
    FactRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        text:
          type: string
          description: Up to 200 characters.
      required:
      - text
      additionalProperties: false
    Fallback:
      type: object
      properties:
        slug:
          type: string
        health:
          $ref: '#/components/schemas/Health'
      required:
      - health
      - slug
    Feedback:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        session_id:
          type: string
        turn_id:
          type: string
        sender_id:
          type: string
          description: The contact who gave it.
        rating:
          enum:
          - up
          - down
          type: string
          description: |-
            * `up` - Thumbs up
            * `down` - Thumbs down
          x-spec-enum-id: bec08d698cd88cc5
        created_at:
          type: string
          format: date-time
          readOnly: true
      required:
      - created_at
      - id
      - rating
      - sender_id
      - session_id
      - turn_id
    FeedbackPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Feedback'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    FieldProblem:
      type: object
      properties:
        pointer:
          type: string
        detail:
          type: string
      required:
      - detail
      - pointer
    FinishRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        text:
          type: string
          default: ''
        error:
          type: string
      additionalProperties: false
    Health:
      type: object
      properties:
        state:
          enum:
          - untested
          - working
          - failing
          - disabled
          type: string
          description: |-
            * `untested` - untested
            * `working` - working
            * `failing` - failing
            * `disabled` - disabled
          x-spec-enum-id: 8951ceabac1ad3ce
        since:
          type: string
          format: date-time
          nullable: true
        cause:
          enum:
          - not_tried
          - switched_off
          - tenant_suspended
          - private_address
          - unreadable_secret
          - bad_key
          - no_balance
          - not_found
          - model_gone
          - bad_request
          - unavailable
          - rate_limited
          - empty_answer
          - launch_failed
          - check_unanswered
          - agent_silent
          - agent_error
          - not_started
          - not_answering
          - bad_credentials
          - unreachable
          - shared_bot
          - no_public_url
          - webhook_refused
          - webhook_elsewhere
          - webhook_failing
          - no_message_yet
          - no_connector
          - connecting
          - disconnected
          - setting_missing
          - no_response
          - error_response
          - given_up
          - null
          type: string
          description: |-
            * `not_tried` - not_tried
            * `switched_off` - switched_off
            * `tenant_suspended` - tenant_suspended
            * `private_address` - private_address
            * `unreadable_secret` - unreadable_secret
            * `bad_key` - bad_key
            * `no_balance` - no_balance
            * `not_found` - not_found
            * `model_gone` - model_gone
            * `bad_request` - bad_request
            * `unavailable` - unavailable
            * `rate_limited` - rate_limited
            * `empty_answer` - empty_answer
            * `launch_failed` - launch_failed
            * `check_unanswered` - check_unanswered
            * `agent_silent` - agent_silent
            * `agent_error` - agent_error
            * `not_started` - not_started
            * `not_answering` - not_answering
            * `bad_credentials` - bad_credentials
            * `unreachable` - unreachable
            * `shared_bot` - shared_bot
            * `no_public_url` - no_public_url
            * `webhook_refused` - webhook_refused
            * `webhook_elsewhere` - webhook_elsewhere
            * `webhook_failing` - webhook_failing
            * `no_message_yet` - no_message_yet
            * `no_connector` - no_connector
            * `connecting` - connecting
            * `disconnected` - disconnected
            * `setting_missing` - setting_missing
            * `no_response` - no_response
            * `error_response` - error_response
            * `given_up` - given_up
          x-spec-enum-id: bb893ff4d9ac78a4
          nullable: true
        reason:
          type: string
          nullable: true
          description: The cause in words.
        advice:
          type: string
          nullable: true
          description: What to do.
        detail:
          type: string
          nullable: true
          description: It quotes a server only after a check.
      required:
      - advice
      - cause
      - detail
      - reason
      - since
      - state
    Invitation:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        note:
          type: string
          nullable: true
        role:
          enum:
          - viewer
          - operator
          - owner
          type: string
          x-spec-enum-id: 1677e69ee0563b77
          description: |-
            Viewers only read. Operators act on chats, users and jobs. Owners also change settings.

            * `viewer` - Viewer
            * `operator` - Operator
            * `owner` - Owner
        reads_transcripts:
          type: boolean
          description: May see, search and export what was said.
        state:
          enum:
          - open
          - accepted
          - revoked
          - expired
          type: string
          description: |-
            * `open` - open
            * `accepted` - accepted
            * `revoked` - revoked
            * `expired` - expired
          x-spec-enum-id: 852d2c52b648d0a2
        created_at:
          type: string
          format: date-time
          readOnly: true
        expires_at:
          type: string
          format: date-time
          readOnly: true
        revoked_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
        accepted_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
        accepted_by:
          type: string
          nullable: true
          description: The username of whoever joined.
      required:
      - accepted_at
      - accepted_by
      - created_at
      - expires_at
      - id
      - note
      - revoked_at
      - state
    InvitationPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Invitation'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Job:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        number:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          description: The number that /jobs shows.
        agent:
          type: string
        origin:
          allOf:
          - $ref: '#/components/schemas/Origin'
          nullable: true
          readOnly: true
        deliver:
          enum:
          - origin
          - local
          type: string
          description: |-
            * `origin` - Origin
            * `local` - Local
          x-spec-enum-id: ffc8947c18484138
        text:
          type: string
          nullable: true
        prompt:
          type: string
          nullable: true
        schedule:
          type: string
          description: 'As in: in 20m, every 2h, or 0 9 * * 1-5'
          maxLength: 200
        schedule_in_words:
          type: string
          readOnly: true
        timezone:
          type: string
          description: Empty means the chat's time zone, or else the tenant's.
          maxLength: 64
        next_run_at:
          type: string
          format: date-time
          nullable: true
        ends_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
          description: The end that its schedule names, as in until Friday.
        repeat:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          nullable: true
          description: Finish after this many runs.
        run_count:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
        max_late_minutes:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          nullable: true
          description: A run that is later than this is recorded as missed. Empty
            means no limit.
        state:
          enum:
          - active
          - paused
          - finished
          - cancelled
          type: string
          description: |-
            * `active` - Active
            * `paused` - Paused
            * `finished` - Finished
            * `cancelled` - Cancelled
          x-spec-enum-id: 152ee35f5334e9f8
        state_cause:
          type: string
          nullable: true
        state_actor:
          type: string
          nullable: true
        created_by:
          type: string
          maxLength: 300
        created_at:
          type: string
          format: date-time
          readOnly: true
      required:
      - agent
      - created_at
      - created_by
      - ends_at
      - id
      - next_run_at
      - origin
      - prompt
      - schedule
      - schedule_in_words
      - state_actor
      - state_cause
      - text
    JobPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Job'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    JoiningRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        contact_id:
          type: string
          minLength: 1
          description: The contact that joins, with all that are linked to it.
      required:
      - contact_id
      additionalProperties: false
    KeepWarm:
      type: object
      properties:
        enabled:
          type: boolean
        state:
          type: string
        reason:
          type: string
          nullable: true
        detail:
          type: string
          nullable: true
        error:
          type: string
          nullable: true
        next_check_at:
          type: string
          format: date-time
          nullable: true
        nudges:
          type: integer
        last_nudge_at:
          type: string
          format: date-time
          nullable: true
        budget_ends_at:
          type: string
          format: date-time
          nullable: true
        last_submit_at:
          type: string
          format: date-time
        last_real_prompt_at:
          type: string
          format: date-time
        policy:
          type: string
        idle_compaction_off:
          type: boolean
        best_effort:
          type: boolean
        cache:
          allOf:
          - $ref: '#/components/schemas/Cache'
          nullable: true
          readOnly: true
        ledger:
          allOf:
          - $ref: '#/components/schemas/Ledger'
          readOnly: true
      required:
      - best_effort
      - budget_ends_at
      - cache
      - detail
      - enabled
      - error
      - idle_compaction_off
      - last_nudge_at
      - last_real_prompt_at
      - last_submit_at
      - ledger
      - next_check_at
      - nudges
      - policy
      - reason
      - state
    KeepWarmFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        default:
          type: boolean
          nullable: true
        max_hours:
          type: number
          format: double
          nullable: true
        cache_ttl:
          type: string
          nullable: true
        policy:
          type: string
          nullable: true
      additionalProperties: false
    Ledger:
      type: object
      properties:
        refreshes:
          type: integer
        refresh_tokens:
          type: integer
        refresh_cost:
          type: string
          nullable: true
        misses_avoided:
          type: integer
        avoided_tokens:
          type: integer
        avoided_cost:
          type: string
          nullable: true
        net_saving:
          type: string
          nullable: true
      required:
      - avoided_cost
      - avoided_tokens
      - misses_avoided
      - net_saving
      - refresh_cost
      - refresh_tokens
      - refreshes
    LedgerLine:
      type: object
      properties:
        day:
          type: string
          format: date
        agent:
          type: string
        channel:
          type: string
          nullable: true
        kind:
          type: string
        refreshes:
          type: integer
        refresh_tokens:
          type: integer
        refresh_cost:
          type: string
          nullable: true
        misses_avoided:
          type: integer
        avoided_tokens:
          type: integer
        avoided_cost:
          type: string
          nullable: true
        net_saving:
          type: string
          nullable: true
      required:
      - avoided_cost
      - avoided_tokens
      - misses_avoided
      - net_saving
      - refresh_cost
      - refresh_tokens
      - refreshes
    LedgerLineReport:
      type: object
      properties:
        since:
          type: string
          format: date
        until:
          type: string
          format: date
        timezone:
          type: string
        currency:
          type: string
          nullable: true
        data:
          type: array
          items:
            $ref: '#/components/schemas/LedgerLine'
        total:
          $ref: '#/components/schemas/LedgerLine'
      required:
      - currency
      - data
      - since
      - timezone
      - total
      - until
    Limit:
      type: object
      properties:
        set_by:
          enum:
          - tenant
          - operator
          type: string
          description: |-
            * `tenant` - tenant
            * `operator` - operator
          x-spec-enum-id: db412bb4ea502ae9
        period:
          enum:
          - daily
          - monthly
          type: string
          description: |-
            * `daily` - daily
            * `monthly` - monthly
          x-spec-enum-id: 73b2b36a5795bfc9
        unit:
          enum:
          - cost
          - tokens
          type: string
          description: |-
            * `cost` - cost
            * `tokens` - tokens
          x-spec-enum-id: ec594a6eaa12c36d
        limit:
          description: A decimal string for a cost, and an integer for tokens.
        used: {}
        exhausted:
          type: boolean
        resets_at:
          type: string
          format: date-time
      required:
      - exhausted
      - limit
      - period
      - resets_at
      - set_by
      - unit
      - used
    Loan:
      type: object
      properties:
        tenant:
          type: string
        agents:
          type: array
          items:
            type: string
          readOnly: true
          description: The slugs of the tenant's agents that name it.
        health:
          allOf:
          - $ref: '#/components/schemas/Health'
          description: From this tenant's calls.
      required:
      - agents
      - health
      - tenant
    LogEntry:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        created_at:
          type: string
          format: date-time
          readOnly: true
        what:
          enum:
          - received
          - duplicate
          - ignored
          - refused
          - unverified
          - not_stored
          - answer_failed
          - sent
          - not_sent
          - no_preview
          - thread_not_read
          - connected
          - disconnected
          - set_up
          - set_up_failed
          - check_passed
          - check_failed
          type: string
          description: |-
            * `received` - Received
            * `duplicate` - Duplicate
            * `ignored` - Ignored
            * `refused` - Refused
            * `unverified` - Unverified
            * `not_stored` - Not Stored
            * `answer_failed` - Answer Failed
            * `sent` - Sent
            * `not_sent` - Not Sent
            * `no_preview` - No Preview
            * `thread_not_read` - Thread Not Read
            * `connected` - Connected
            * `disconnected` - Disconnected
            * `set_up` - Set Up
            * `set_up_failed` - Set Up Failed
            * `check_passed` - Check Passed
            * `check_failed` - Check Failed
          x-spec-enum-id: 96963599684e9c68
        detail:
          type: string
          nullable: true
        chat_id:
          type: string
          nullable: true
        user_id:
          type: string
          nullable: true
        calls:
          description: The calls made to the platform's API.
      required:
      - chat_id
      - created_at
      - detail
      - id
      - user_id
      - what
    LogEntryPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/LogEntry'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Login:
      type: object
      properties:
        state:
          enum:
          - waiting
          - scanned
          - needs_code
          - checking_code
          - wrong_code
          - blocked
          - already_bound
          - expired
          - failed
          - confirmed
          type: string
          description: |-
            * `waiting` - waiting
            * `scanned` - scanned
            * `needs_code` - needs_code
            * `checking_code` - checking_code
            * `wrong_code` - wrong_code
            * `blocked` - blocked
            * `already_bound` - already_bound
            * `expired` - expired
            * `failed` - failed
            * `confirmed` - confirmed
          x-spec-enum-id: a00d83435229840b
        problem:
          type: string
          nullable: true
        qr_content:
          type: string
          nullable: true
          description: To show as a QR code.
        login:
          type: string
      required:
      - login
      - problem
      - qr_content
      - state
    LoginStepRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        login:
          type: string
          minLength: 1
          description: From the last answer. Without it, a login begins.
        verify_code:
          type: string
          minLength: 1
          description: When the state asks for it.
      additionalProperties: false
    McpServer:
      type: object
      properties:
        name:
          type: string
        health:
          $ref: '#/components/schemas/Health'
      required:
      - health
      - name
    Memory:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        text:
          type: string
          maxLength: 200
        is_private:
          type: boolean
          description: True for a person's fact, and false for a group's.
        contact_id:
          type: string
          nullable: true
          description: Whose it is, or who told the group.
        chat_id:
          type: string
          nullable: true
          description: Where it was learned.
        agent:
          type: string
          nullable: true
          readOnly: true
          description: Whose sessions it opens. Null means every agent's.
        created_at:
          type: string
          format: date-time
          readOnly: true
        updated_at:
          type: string
          format: date-time
          readOnly: true
      required:
      - agent
      - chat_id
      - contact_id
      - created_at
      - id
      - is_private
      - text
      - updated_at
    MemoryPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Memory'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Message:
      type: object
      description: Its context names the `session` that is being read, which may have
        inherited the message.
      properties:
        id:
          type: string
          readOnly: true
        session_id:
          type: string
        turn_id:
          type: string
          nullable: true
        role:
          enum:
          - user
          - assistant
          - tool
          - note
          type: string
          description: |-
            * `user` - User
            * `assistant` - Assistant
            * `tool` - Tool
            * `note` - Note
          x-spec-enum-id: 07e5556ddffeef90
        content:
          type: string
          readOnly: true
        attachments:
          type: array
          items:
            type: object
            properties:
              id:
                type: string
              kind:
                type: string
              origin:
                type: string
              state:
                type: string
              name:
                type: string
                nullable: true
              problem:
                type: string
                nullable: true
              media_type:
                type: string
                nullable: true
              url:
                type: string
                nullable: true
              text:
                type: string
                nullable: true
              size:
                type: integer
                nullable: true
          readOnly: true
        sender_id:
          type: string
          nullable: true
          readOnly: true
        label:
          type: string
          nullable: true
        created_at:
          type: string
          format: date-time
          readOnly: true
        tool_calls:
          type: array
          items:
            type: object
            additionalProperties: {}
        tool_call_id:
          type: string
          nullable: true
        is_error:
          type: boolean
        in_context:
          type: boolean
          readOnly: true
        recalled:
          type: array
          items:
            $ref: '#/components/schemas/Recalled'
          nullable: true
          readOnly: true
          description: 'For a result of recall: the messages it quotes.'
        withheld_as:
          type: string
          nullable: true
          description: 'Why recall does not find it: undone or forgotten.'
      required:
      - attachments
      - content
      - created_at
      - id
      - in_context
      - label
      - recalled
      - role
      - sender_id
      - session_id
      - tool_call_id
      - tool_calls
      - turn_id
      - withheld_as
    MessagePage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Message'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    ModelPriceFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        input:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
        output:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
        cache_read:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
        cache_write:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
        cache_write_1h:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
        minute:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
          description: Of audio, for a transcriber that is not billed by tokens.
      additionalProperties: false
    ModelPrices:
      type: object
      properties:
        input:
          type: string
          format: decimal
          nullable: true
        output:
          type: string
          format: decimal
          nullable: true
        cache_read:
          type: string
          format: decimal
          nullable: true
        cache_write:
          type: string
          format: decimal
          nullable: true
        cache_write_1h:
          type: string
          format: decimal
          nullable: true
        minute:
          type: string
          format: decimal
          nullable: true
      required:
      - cache_read
      - cache_write
      - cache_write_1h
      - input
      - minute
      - output
    NamedModel:
      type: object
      properties:
        id:
          type: string
        slug:
          type: string
        created_at:
          type: string
          format: date-time
        backend:
          type: string
          description: 'One of: openai, anthropic.'
        model:
          type: string
        base_url:
          type: string
          nullable: true
        secrets:
          type: array
          items:
            type: string
          nullable: true
          readOnly: true
          description: The names of those that are set.
        extra_body:
          type: object
          additionalProperties: {}
          nullable: true
        context_window:
          type: integer
          nullable: true
        context_window_in_force:
          type: integer
          nullable: true
          description: Its own, or the vendor's.
        max_output_tokens:
          type: integer
          nullable: true
        timeout_seconds:
          type: integer
        accepts_images:
          type: boolean
          nullable: true
        accepts_pdf:
          type: boolean
          nullable: true
        prices:
          $ref: '#/components/schemas/ModelPrices'
        prices_in_force:
          allOf:
          - $ref: '#/components/schemas/ModelPrices'
          readOnly: true
          description: Its own prices, and else today's list prices for a short prompt.
        lent:
          type: boolean
          description: It is the operator's, so `base_url`, `extra_body` and `secrets`
            are null.
        locked:
          type: boolean
          readOnly: true
          description: It is lent, or a locked agent names it.
        agents:
          type: array
          items:
            type: string
          readOnly: true
          description: The slugs of those that name it.
        health:
          $ref: '#/components/schemas/Health'
      required:
      - accepts_images
      - accepts_pdf
      - agents
      - backend
      - base_url
      - context_window
      - context_window_in_force
      - created_at
      - extra_body
      - health
      - id
      - lent
      - locked
      - max_output_tokens
      - model
      - prices
      - prices_in_force
      - secrets
      - slug
      - timeout_seconds
    NamedModelFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        slug:
          type: string
          nullable: true
        backend:
          enum:
          - openai
          - anthropic
          - null
          type: string
          description: |-
            * `openai` - openai
            * `anthropic` - anthropic
          x-spec-enum-id: d50c28ee47d15cb9
          nullable: true
        model:
          type: string
          nullable: true
        base_url:
          type: string
          nullable: true
        api_key:
          type: string
          nullable: true
        context_window:
          type: integer
          nullable: true
        max_output_tokens:
          type: integer
          nullable: true
        extra_body:
          nullable: true
        extra_headers:
          type: object
          additionalProperties:
            type: string
            minLength: 1
          nullable: true
        timeout_seconds:
          type: integer
          nullable: true
        accepts_images:
          type: boolean
          nullable: true
        accepts_pdf:
          type: boolean
          nullable: true
        prices:
          allOf:
          - $ref: '#/components/schemas/ModelPriceFieldsRequest'
          nullable: true
      additionalProperties: false
    NamedModelPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/NamedModel'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    NewApiKeyRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        name:
          type: string
          minLength: 1
        scopes:
          type: array
          items:
            enum:
            - '*'
            - messages:write
            - sessions:read
            - sessions:write
            - jobs:read
            - jobs:write
            - users:read
            - users:write
            - config:read
            - config:write
            - usage:read
            - usage:write
            - events:read
            - events:write
            - keys:read
            - keys:write
            type: string
            description: |-
              * `*` - *
              * `messages:write` - messages:write
              * `sessions:read` - sessions:read
              * `sessions:write` - sessions:write
              * `jobs:read` - jobs:read
              * `jobs:write` - jobs:write
              * `users:read` - users:read
              * `users:write` - users:write
              * `config:read` - config:read
              * `config:write` - config:write
              * `usage:read` - usage:read
              * `usage:write` - usage:write
              * `events:read` - events:read
              * `events:write` - events:write
              * `keys:read` - keys:read
              * `keys:write` - keys:write
            x-spec-enum-id: 02cc96f2f726b2b4
          description: By default, those of the key that asks.
        expires_at:
          type: string
          format: date-time
          description: By default, when the key that asks does.
      required:
      - name
      additionalProperties: false
    NewCompletionRequest:
      type: object
      description: Ignores unknown keys, and reads a null as a missing key.
      properties:
        model:
          type: string
          minLength: 1
          description: The agent's slug.
        messages:
          type: array
          items:
            $ref: '#/components/schemas/CompletionMessageRequest'
          maxItems: 2048
          minItems: 1
        user:
          type: string
          default: ''
          description: Names the chat, unless X-Chat-Id does.
        stream:
          type: boolean
          default: false
        stream_options:
          $ref: '#/components/schemas/StreamOptionsRequest'
      required:
      - messages
      - model
    NewInvitationRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        note:
          type: string
          description: Whom it is for.
          maxLength: 200
        role:
          enum:
          - viewer
          - operator
          - owner
          type: string
          x-spec-enum-id: e27ebd97568b7289
          description: |-
            By default, viewer.

            * `viewer` - viewer
            * `operator` - operator
            * `owner` - owner
        reads_transcripts:
          type: boolean
        days:
          type: integer
          maximum: 30
          minimum: 1
          description: Until it expires. By default, 7.
      additionalProperties: false
    NewJobRequest:
      type: object
      description: The fields of a job that anyone who may create one can set.
      properties:
        schedule:
          type: string
          minLength: 1
        text:
          type: string
        prompt:
          type: string
        timezone:
          type: string
          minLength: 1
        repeat:
          type: integer
          maximum: 1000000
          minimum: 1
          nullable: true
        max_late_minutes:
          type: integer
          maximum: 1000000
          minimum: 0
          nullable: true
        deliver:
          enum:
          - origin
          - local
          type: string
          description: |-
            * `origin` - origin
            * `local` - local
          x-spec-enum-id: 7b39d55d789c0cd6
        origin:
          $ref: '#/components/schemas/OriginFieldsRequest'
        session_id:
          type: string
          minLength: 1
        session_key:
          type: string
          minLength: 1
        agent:
          type: string
          minLength: 1
      required:
      - schedule
      additionalProperties: false
    NewMessageRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        chat_id:
          type: string
        text:
          type: string
          default: ''
        attachments:
          type: array
          items:
            type: string
          description: Ids of uploads.
          maxItems: 10
        user_id:
          type: string
          default: ''
        user_name:
          type: string
          default: ''
        chat_type:
          enum:
          - dm
          - group
          type: string
          description: |-
            * `dm` - dm
            * `group` - group
          x-spec-enum-id: ee2c46c50684373b
          default: dm
        thread_id:
          type: string
          default: ''
        agent:
          type: string
          minLength: 1
        message_id:
          type: string
          default: ''
        wait:
          type: boolean
          default: false
        stream:
          type: boolean
          default: false
          description: Answer with server-sent events, until the turn ends.
      required:
      - chat_id
      additionalProperties: false
    NewOutreachRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        chat_id:
          type: string
          description: The platform's id of a chat or, where it takes one, of a person.
        text:
          type: string
          default: ''
        markdown:
          type: boolean
          default: false
        attachments:
          type: array
          items:
            type: string
          description: Ids of uploads.
          maxItems: 10
        chat_type:
          enum:
          - dm
          - group
          type: string
          x-spec-enum-id: ee2c46c50684373b
          description: |-
            By default the known chat's, or else dm.

            * `dm` - dm
            * `group` - group
        thread_id:
          type: string
          default: ''
        agent:
          type: string
          minLength: 1
          description: Only on api_server.
      required:
      - chat_id
      additionalProperties: false
    NewPolicyRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        mode:
          enum:
          - none
          - idle
          - daily
          - both
          type: string
          description: |-
            * `none` - none
            * `idle` - idle
            * `daily` - daily
            * `both` - both
          x-spec-enum-id: eaf5fbe63a126c56
        idle_minutes:
          type: integer
          maximum: 5256000
          minimum: 1
        at_hour:
          type: integer
          maximum: 23
          minimum: 0
        at_minute:
          type: integer
          maximum: 59
          minimum: 0
        timezone:
          type: string
        grace_minutes:
          type: integer
          maximum: 1440
          minimum: 0
        notify:
          type: boolean
        notify_exclude_platforms:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
        carry_over:
          type: boolean
        platform:
          type: string
          minLength: 1
          default: ''
          description: With neither this nor chat_type, it is the tenant's default.
        chat_type:
          enum:
          - dm
          - group
          type: string
          description: |-
            * `dm` - dm
            * `group` - group
          x-spec-enum-id: ee2c46c50684373b
          default: ''
      additionalProperties: false
    NewSessionRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        query:
          type: string
        system_prompt:
          type: string
          nullable: true
        custom_instructions:
          type: string
          nullable: true
        max_turns:
          type: integer
          maximum: 1000
          minimum: 1
          nullable: true
        mcp_config:
          type: object
          nullable: true
        keep_warm:
          type: boolean
          nullable: true
        wait:
          type: boolean
          default: false
        agent:
          type: string
          minLength: 1
          default: main
        spawned_by:
          type: string
          minLength: 1
      required:
      - query
      additionalProperties: false
    NewStaffRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        username:
          type: string
          minLength: 1
          maxLength: 150
        role:
          enum:
          - viewer
          - operator
          - owner
          type: string
          description: |-
            * `viewer` - viewer
            * `operator` - operator
            * `owner` - owner
          x-spec-enum-id: e27ebd97568b7289
        reads_transcripts:
          type: boolean
          default: false
        email:
          type: string
          format: email
          minLength: 1
          default: ''
        password:
          type: string
          minLength: 1
          default: ''
          maxLength: 1000
      required:
      - role
      - username
      additionalProperties: false
    NewTicketRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        scopes:
          type: array
          items:
            enum:
            - messages:write
            - sessions:read
            - events:read
            type: string
            description: |-
              * `messages:write` - messages:write
              * `sessions:read` - sessions:read
              * `events:read` - events:read
            x-spec-enum-id: 98125d8ce2e6d82b
          maxItems: 10
          minItems: 1
        chat_id:
          type: string
          description: The one chat that the socket can reach. Required if the ticket
            can write.
        user_id:
          type: string
          description: The sender of its messages. Without it they are an anonymous
            visitor's.
        chat_type:
          enum:
          - dm
          - group
          type: string
          description: |-
            * `dm` - dm
            * `group` - group
          x-spec-enum-id: ee2c46c50684373b
        thread_id:
          type: string
        agent:
          type: string
          minLength: 1
      additionalProperties: false
    NewWebhookRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        url:
          type: string
          minLength: 1
          maxLength: 2000
        description:
          type: string
          maxLength: 200
        event_types:
          type: array
          items:
            enum:
            - session.created
            - session.reset
            - session.archived
            - turn.requested
            - turn.finished
            - message.sent
            - message.received_while_paused
            - chat.person_requested
            - chat.person_request_ended
            - approval.requested
            - approval.decided
            - feedback.given
            - feedback.removed
            - contact.linked
            - contact.unlinked
            - delivery.failed
            - delivery.held
            - job.ran
            - budget.warning
            - budget.exhausted
            - keep_warm.nudge
            - keep_warm.stopped
            - model.fallback
            - health.failing
            - health.recovered
            - webhook.test
            type: string
            description: |-
              * `session.created` - session.created
              * `session.reset` - session.reset
              * `session.archived` - session.archived
              * `turn.requested` - turn.requested
              * `turn.finished` - turn.finished
              * `message.sent` - message.sent
              * `message.received_while_paused` - message.received_while_paused
              * `chat.person_requested` - chat.person_requested
              * `chat.person_request_ended` - chat.person_request_ended
              * `approval.requested` - approval.requested
              * `approval.decided` - approval.decided
              * `feedback.given` - feedback.given
              * `feedback.removed` - feedback.removed
              * `contact.linked` - contact.linked
              * `contact.unlinked` - contact.unlinked
              * `delivery.failed` - delivery.failed
              * `delivery.held` - delivery.held
              * `job.ran` - job.ran
              * `budget.warning` - budget.warning
              * `budget.exhausted` - budget.exhausted
              * `keep_warm.nudge` - keep_warm.nudge
              * `keep_warm.stopped` - keep_warm.stopped
              * `model.fallback` - model.fallback
              * `health.failing` - health.failing
              * `health.recovered` - health.recovered
              * `webhook.test` - webhook.test
            x-spec-enum-id: 97a82789b3157bfe
          description: Empty means all.
      required:
      - url
      additionalProperties: false
    OpenAIError:
      type: object
      properties:
        error:
          $ref: '#/components/schemas/OpenAIErrorDetail'
      required:
      - error
    OpenAIErrorDetail:
      type: object
      properties:
        message:
          type: string
        type:
          type: string
        param:
          type: string
          nullable: true
        code:
          type: string
      required:
      - code
      - message
      - param
      - type
    OpenAIModel:
      type: object
      properties:
        id:
          type: string
        object:
          type: string
        created:
          type: integer
        owned_by:
          type: string
      required:
      - created
      - id
      - object
      - owned_by
    OpenAIModelList:
      type: object
      properties:
        object:
          type: string
        data:
          type: array
          items:
            $ref: '#/components/schemas/OpenAIModel'
      required:
      - data
      - object
    OperatorCheck:
      type: object
      properties:
        ok:
          type: boolean
        detail:
          type: string
        health:
          $ref: '#/components/schemas/Health'
        tenant:
          type: string
          description: The one that the call is booked to.
      required:
      - detail
      - health
      - ok
      - tenant
    OperatorModel:
      type: object
      properties:
        id:
          type: string
        slug:
          type: string
        created_at:
          type: string
          format: date-time
        backend:
          type: string
          description: 'One of: openai, anthropic.'
        model:
          type: string
        base_url:
          type: string
          nullable: true
        secrets:
          type: array
          items:
            type: string
          nullable: true
          readOnly: true
          description: The names of those that are set.
        extra_body:
          type: object
          additionalProperties: {}
          nullable: true
        context_window:
          type: integer
          nullable: true
        context_window_in_force:
          type: integer
          nullable: true
          description: Its own, or the vendor's.
        max_output_tokens:
          type: integer
          nullable: true
        timeout_seconds:
          type: integer
        accepts_images:
          type: boolean
          nullable: true
        accepts_pdf:
          type: boolean
          nullable: true
        prices:
          $ref: '#/components/schemas/ModelPrices'
        prices_in_force:
          allOf:
          - $ref: '#/components/schemas/ModelPrices'
          readOnly: true
          description: Its own prices, and else today's list prices for a short prompt.
        currency:
          type: string
        tenants:
          type: array
          items:
            $ref: '#/components/schemas/Loan'
      required:
      - accepts_images
      - accepts_pdf
      - backend
      - base_url
      - context_window
      - context_window_in_force
      - created_at
      - currency
      - extra_body
      - id
      - max_output_tokens
      - model
      - prices
      - prices_in_force
      - secrets
      - slug
      - tenants
      - timeout_seconds
    OperatorModelChangeRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        slug:
          type: string
          nullable: true
        backend:
          enum:
          - openai
          - anthropic
          - null
          type: string
          description: |-
            * `openai` - openai
            * `anthropic` - anthropic
          x-spec-enum-id: d50c28ee47d15cb9
          nullable: true
        model:
          type: string
          nullable: true
        base_url:
          type: string
          nullable: true
        api_key:
          type: string
          nullable: true
        context_window:
          type: integer
          nullable: true
        max_output_tokens:
          type: integer
          nullable: true
        extra_body:
          nullable: true
        extra_headers:
          type: object
          additionalProperties:
            type: string
            minLength: 1
          nullable: true
        timeout_seconds:
          type: integer
          nullable: true
        accepts_images:
          type: boolean
          nullable: true
        accepts_pdf:
          type: boolean
          nullable: true
        prices:
          allOf:
          - $ref: '#/components/schemas/ModelPriceFieldsRequest'
          nullable: true
        currency:
          type: string
          nullable: true
          description: Of its prices. It can be lent only to tenants that have the
            same.
        lend_to:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
          nullable: true
          description: Slugs of tenants that get it as well. It takes nothing back.
      additionalProperties: false
    OperatorModelPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/OperatorModel'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Origin:
      type: object
      properties:
        agent:
          type: string
        channel:
          type: string
        platform:
          type: string
        chat_type:
          type: string
        chat_id:
          type: string
        thread_id:
          type: string
          nullable: true
        member_id:
          type: string
          nullable: true
      required:
      - agent
      - channel
      - chat_id
      - chat_type
      - member_id
      - platform
      - thread_id
    OriginFieldsRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        agent:
          type: string
          minLength: 1
        channel:
          type: string
          minLength: 1
        platform:
          type: string
          minLength: 1
        chat_type:
          enum:
          - dm
          - group
          type: string
          description: |-
            * `dm` - dm
            * `group` - group
          x-spec-enum-id: ee2c46c50684373b
        chat_id:
          type: string
        thread_id:
          type: string
          default: ''
        member_id:
          type: string
          default: ''
      required:
      - chat_id
      additionalProperties: false
    OriginToResolveRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        agent:
          type: string
          minLength: 1
        channel:
          type: string
          minLength: 1
        platform:
          type: string
          minLength: 1
        chat_type:
          enum:
          - dm
          - group
          type: string
          description: |-
            * `dm` - dm
            * `group` - group
          x-spec-enum-id: ee2c46c50684373b
          default: dm
        chat_id:
          type: string
        thread_id:
          type: string
          default: ''
        member_id:
          type: string
          default: ''
      required:
      - chat_id
      additionalProperties: false
    OutreachResult:
      type: object
      properties:
        chat_id:
          type: string
        contact_id:
          type: string
          nullable: true
          description: Whose direct chat it is, for an export or an erasure.
        deliveries:
          type: array
          items:
            $ref: '#/components/schemas/Delivery'
        warning:
          type: string
          nullable: true
          description: Why it may be held.
      required:
      - chat_id
      - contact_id
      - deliveries
      - warning
    OwnAgentFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        slug:
          type: string
          nullable: true
        backend:
          enum:
          - openai
          - anthropic
          - named
          - http
          - claude_code
          - dify
          - a2a
          - external
          - echo
          - null
          type: string
          description: |-
            * `openai` - openai
            * `anthropic` - anthropic
            * `named` - named
            * `http` - http
            * `claude_code` - claude_code
            * `dify` - dify
            * `a2a` - a2a
            * `external` - external
            * `echo` - echo (no model)
          x-spec-enum-id: 993a75d103716cc5
          nullable: true
        model:
          type: string
          nullable: true
          description: The vendor's id, or the slug of a named model.
        fallbacks:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
          nullable: true
        model_choices:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
          nullable: true
        transcriber:
          type: string
          nullable: true
        base_url:
          type: string
          nullable: true
        api_key:
          type: string
          nullable: true
        system_prompt:
          type: string
          nullable: true
        signing_secret:
          type: string
          nullable: true
        mcp_config:
          type: object
          nullable: true
        max_turns:
          type: integer
          nullable: true
        max_history_messages:
          type: integer
          nullable: true
        context_window:
          type: integer
          nullable: true
        max_output_tokens:
          type: integer
          nullable: true
        extra_body:
          nullable: true
        extra_headers:
          type: object
          additionalProperties:
            type: string
            minLength: 1
          nullable: true
        timeout_seconds:
          type: integer
          nullable: true
        max_retries:
          type: integer
          nullable: true
        accepts_images:
          type: boolean
          nullable: true
        accepts_pdf:
          type: boolean
          nullable: true
        scheduling:
          type: boolean
          nullable: true
        memory:
          type: boolean
          nullable: true
        debounce_ms:
          type: integer
          nullable: true
        while_busy:
          enum:
          - steer
          - queue
          - interrupt
          - null
          type: string
          description: |-
            * `steer` - steer
            * `queue` - queue
            * `interrupt` - interrupt
          x-spec-enum-id: a8cd3af45c1c2ab4
          nullable: true
        tools:
          allOf:
          - $ref: '#/components/schemas/ToolFieldsRequest'
          nullable: true
        keep_warm:
          allOf:
          - $ref: '#/components/schemas/KeepWarmFieldsRequest'
          nullable: true
        prices:
          allOf:
          - $ref: '#/components/schemas/PriceFieldsRequest'
          nullable: true
      additionalProperties: false
    PatchedAlertChatFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        channel:
          type: string
          nullable: true
          description: The slug of the channel that sends the alerts.
        chat_id:
          type: string
          nullable: true
          description: The platform's id of a chat or, where it takes one, of a person.
        chat_type:
          enum:
          - dm
          - group
          - null
          type: string
          x-spec-enum-id: ee2c46c50684373b
          nullable: true
          description: |-
            By default the known chat's, or else dm.

            * `dm` - dm
            * `group` - group
        thread_id:
          type: string
          nullable: true
      additionalProperties: false
    PatchedBudgetFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        daily_cost:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
        monthly_cost:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
        daily_tokens:
          type: integer
          nullable: true
        monthly_tokens:
          type: integer
          nullable: true
      additionalProperties: false
    PatchedChannelFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        platform:
          enum:
          - telegram
          - feishu
          - slack
          - discord
          - dingtalk
          - wecom
          - wecom_bot
          - weixin
          - weixin_oa
          - web
          - webhook
          - api_server
          - null
          type: string
          description: |-
            * `telegram` - telegram
            * `feishu` - feishu
            * `slack` - slack
            * `discord` - discord
            * `dingtalk` - dingtalk
            * `wecom` - wecom
            * `wecom_bot` - wecom_bot
            * `weixin` - weixin
            * `weixin_oa` - weixin_oa
            * `web` - web
            * `webhook` - webhook
            * `api_server` - api_server
          x-spec-enum-id: 55cb27e4687067ff
          nullable: true
        slug:
          type: string
          nullable: true
        agent:
          type: string
          nullable: true
        enabled:
          type: boolean
          nullable: true
        mode:
          enum:
          - webhook
          - connect
          - null
          type: string
          description: |-
            * `webhook` - Webhook
            * `connect` - connect (polls or holds a socket)
          x-spec-enum-id: 461644dfe2e86703
          nullable: true
        access:
          enum:
          - open
          - allowlist
          - pairing
          - null
          type: string
          description: |-
            * `open` - Open
            * `allowlist` - Allowlist
            * `pairing` - Pairing
          x-spec-enum-id: 654903dec98ceaa8
          nullable: true
        allowlist:
          type: array
          items:
            type: string
          nullable: true
        messages_per_minute:
          type: integer
          nullable: true
        jobs_per_user:
          type: integer
          nullable: true
        job_runs_per_day:
          type: integer
          nullable: true
        allowed_origins:
          type: array
          items:
            type: string
            minLength: 1
          nullable: true
        allow_anonymous:
          type: boolean
          nullable: true
        turns_per_day:
          type: integer
          nullable: true
        turns_per_address:
          type: integer
          nullable: true
        turns_per_visitor:
          type: integer
          nullable: true
        upload_mb_per_day:
          type: integer
          nullable: true
        group_sessions:
          enum:
          - per_thread
          - shared
          - per_member
          - null
          type: string
          description: |-
            * `per_thread` - shared, each thread its own
            * `shared` - shared, threads included
            * `per_member` - one per member and thread
          x-spec-enum-id: 38b862fbfa363d30
          nullable: true
        group_control:
          enum:
          - anyone
          - admins
          - null
          type: string
          description: |-
            * `anyone` - Anyone
            * `admins` - Admins
          x-spec-enum-id: 7e5648e75d36aacb
          nullable: true
        group_replies:
          enum:
          - mention
          - all
          - null
          type: string
          description: |-
            * `mention` - Mention
            * `all` - All
          x-spec-enum-id: bd0f79e46bc56039
          nullable: true
        group_context:
          type: integer
          nullable: true
        admins:
          type: array
          items:
            type: string
          nullable: true
        streaming:
          type: boolean
          nullable: true
        api_base:
          type: string
          nullable: true
        credentials:
          type: object
          additionalProperties:
            type: string
            nullable: true
          nullable: true
      additionalProperties: false
    PatchedChatChangeRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        timezone:
          type: string
          nullable: true
          minLength: 1
        model:
          type: string
          nullable: true
          minLength: 1
          description: One of the agent's `model_choices`, or null.
      additionalProperties: false
    PatchedContactChangeRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        name:
          type: string
          minLength: 1
          maxLength: 255
      additionalProperties: false
    PatchedFactRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        text:
          type: string
          description: Up to 200 characters.
      additionalProperties: false
    PatchedJobChangeRequest:
      type: object
      description: The fields of a job that anyone who may create one can set.
      properties:
        schedule:
          type: string
          minLength: 1
        text:
          type: string
        prompt:
          type: string
        timezone:
          type: string
          minLength: 1
        repeat:
          type: integer
          maximum: 1000000
          minimum: 1
          nullable: true
        max_late_minutes:
          type: integer
          maximum: 1000000
          minimum: 0
          nullable: true
        deliver:
          enum:
          - origin
          - local
          type: string
          description: |-
            * `origin` - origin
            * `local` - local
          x-spec-enum-id: 7b39d55d789c0cd6
        origin:
          $ref: '#/components/schemas/OriginFieldsRequest'
        session_id:
          type: string
          minLength: 1
        session_key:
          type: string
          minLength: 1
      additionalProperties: false
    PatchedNamedModelFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        slug:
          type: string
          nullable: true
        backend:
          enum:
          - openai
          - anthropic
          - null
          type: string
          description: |-
            * `openai` - openai
            * `anthropic` - anthropic
          x-spec-enum-id: d50c28ee47d15cb9
          nullable: true
        model:
          type: string
          nullable: true
        base_url:
          type: string
          nullable: true
        api_key:
          type: string
          nullable: true
        context_window:
          type: integer
          nullable: true
        max_output_tokens:
          type: integer
          nullable: true
        extra_body:
          nullable: true
        extra_headers:
          type: object
          additionalProperties:
            type: string
            minLength: 1
          nullable: true
        timeout_seconds:
          type: integer
          nullable: true
        accepts_images:
          type: boolean
          nullable: true
        accepts_pdf:
          type: boolean
          nullable: true
        prices:
          allOf:
          - $ref: '#/components/schemas/ModelPriceFieldsRequest'
          nullable: true
      additionalProperties: false
    PatchedOperatorModelChangeRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        slug:
          type: string
          nullable: true
        backend:
          enum:
          - openai
          - anthropic
          - null
          type: string
          description: |-
            * `openai` - openai
            * `anthropic` - anthropic
          x-spec-enum-id: d50c28ee47d15cb9
          nullable: true
        model:
          type: string
          nullable: true
        base_url:
          type: string
          nullable: true
        api_key:
          type: string
          nullable: true
        context_window:
          type: integer
          nullable: true
        max_output_tokens:
          type: integer
          nullable: true
        extra_body:
          nullable: true
        extra_headers:
          type: object
          additionalProperties:
            type: string
            minLength: 1
          nullable: true
        timeout_seconds:
          type: integer
          nullable: true
        accepts_images:
          type: boolean
          nullable: true
        accepts_pdf:
          type: boolean
          nullable: true
        prices:
          allOf:
          - $ref: '#/components/schemas/ModelPriceFieldsRequest'
          nullable: true
        currency:
          type: string
          nullable: true
          description: Of its prices. It can be lent only to tenants that have the
            same.
        lend_to:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
          nullable: true
          description: Slugs of tenants that get it as well. It takes nothing back.
      additionalProperties: false
    PatchedOwnAgentFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        slug:
          type: string
          nullable: true
        backend:
          enum:
          - openai
          - anthropic
          - named
          - http
          - claude_code
          - dify
          - a2a
          - external
          - echo
          - null
          type: string
          description: |-
            * `openai` - openai
            * `anthropic` - anthropic
            * `named` - named
            * `http` - http
            * `claude_code` - claude_code
            * `dify` - dify
            * `a2a` - a2a
            * `external` - external
            * `echo` - echo (no model)
          x-spec-enum-id: 993a75d103716cc5
          nullable: true
        model:
          type: string
          nullable: true
          description: The vendor's id, or the slug of a named model.
        fallbacks:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
          nullable: true
        model_choices:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
          nullable: true
        transcriber:
          type: string
          nullable: true
        base_url:
          type: string
          nullable: true
        api_key:
          type: string
          nullable: true
        system_prompt:
          type: string
          nullable: true
        signing_secret:
          type: string
          nullable: true
        mcp_config:
          type: object
          nullable: true
        max_turns:
          type: integer
          nullable: true
        max_history_messages:
          type: integer
          nullable: true
        context_window:
          type: integer
          nullable: true
        max_output_tokens:
          type: integer
          nullable: true
        extra_body:
          nullable: true
        extra_headers:
          type: object
          additionalProperties:
            type: string
            minLength: 1
          nullable: true
        timeout_seconds:
          type: integer
          nullable: true
        max_retries:
          type: integer
          nullable: true
        accepts_images:
          type: boolean
          nullable: true
        accepts_pdf:
          type: boolean
          nullable: true
        scheduling:
          type: boolean
          nullable: true
        memory:
          type: boolean
          nullable: true
        debounce_ms:
          type: integer
          nullable: true
        while_busy:
          enum:
          - steer
          - queue
          - interrupt
          - null
          type: string
          description: |-
            * `steer` - steer
            * `queue` - queue
            * `interrupt` - interrupt
          x-spec-enum-id: a8cd3af45c1c2ab4
          nullable: true
        tools:
          allOf:
          - $ref: '#/components/schemas/ToolFieldsRequest'
          nullable: true
        keep_warm:
          allOf:
          - $ref: '#/components/schemas/KeepWarmFieldsRequest'
          nullable: true
        prices:
          allOf:
          - $ref: '#/components/schemas/PriceFieldsRequest'
          nullable: true
      additionalProperties: false
    PatchedOwnTenantFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        name:
          type: string
          nullable: true
        timezone:
          type: string
          nullable: true
        language:
          type: string
          nullable: true
        currency:
          type: string
          nullable: true
        exchange_rate:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
          description: 'With a new currency: what 1 of the old one is worth in it.'
        retention_days:
          type: integer
          nullable: true
        ask_for_person:
          type: boolean
          nullable: true
        require_second_factor:
          type: boolean
          nullable: true
        texts:
          type: object
          additionalProperties:
            type: string
            nullable: true
            minLength: 1
          nullable: true
          description: Wordings by key. Null in place of one, or of all, restores
            the default.
      additionalProperties: false
    PatchedPolicyFieldsRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        mode:
          enum:
          - none
          - idle
          - daily
          - both
          type: string
          description: |-
            * `none` - none
            * `idle` - idle
            * `daily` - daily
            * `both` - both
          x-spec-enum-id: eaf5fbe63a126c56
        idle_minutes:
          type: integer
          maximum: 5256000
          minimum: 1
        at_hour:
          type: integer
          maximum: 23
          minimum: 0
        at_minute:
          type: integer
          maximum: 59
          minimum: 0
        timezone:
          type: string
        grace_minutes:
          type: integer
          maximum: 1440
          minimum: 0
        notify:
          type: boolean
        notify_exclude_platforms:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
        carry_over:
          type: boolean
      additionalProperties: false
    PatchedSessionChangeRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        title:
          type: string
          minLength: 1
          maxLength: 100
        keep_warm:
          type: boolean
          nullable: true
      additionalProperties: false
    PatchedStaffChangeRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        role:
          enum:
          - viewer
          - operator
          - owner
          type: string
          description: |-
            * `viewer` - viewer
            * `operator` - operator
            * `owner` - owner
          x-spec-enum-id: e27ebd97568b7289
        reads_transcripts:
          type: boolean
      additionalProperties: false
    PatchedTextChangesRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        texts:
          type: object
          additionalProperties:
            type: string
            nullable: true
            minLength: 1
          description: Wordings by key. Null stands for the default.
      additionalProperties: false
    PatchedWebhookChangeRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        url:
          type: string
          minLength: 1
          maxLength: 2000
        description:
          type: string
          maxLength: 200
        event_types:
          type: array
          items:
            enum:
            - session.created
            - session.reset
            - session.archived
            - turn.requested
            - turn.finished
            - message.sent
            - message.received_while_paused
            - chat.person_requested
            - chat.person_request_ended
            - approval.requested
            - approval.decided
            - feedback.given
            - feedback.removed
            - contact.linked
            - contact.unlinked
            - delivery.failed
            - delivery.held
            - job.ran
            - budget.warning
            - budget.exhausted
            - keep_warm.nudge
            - keep_warm.stopped
            - model.fallback
            - health.failing
            - health.recovered
            - webhook.test
            type: string
            description: |-
              * `session.created` - session.created
              * `session.reset` - session.reset
              * `session.archived` - session.archived
              * `turn.requested` - turn.requested
              * `turn.finished` - turn.finished
              * `message.sent` - message.sent
              * `message.received_while_paused` - message.received_while_paused
              * `chat.person_requested` - chat.person_requested
              * `chat.person_request_ended` - chat.person_request_ended
              * `approval.requested` - approval.requested
              * `approval.decided` - approval.decided
              * `feedback.given` - feedback.given
              * `feedback.removed` - feedback.removed
              * `contact.linked` - contact.linked
              * `contact.unlinked` - contact.unlinked
              * `delivery.failed` - delivery.failed
              * `delivery.held` - delivery.held
              * `job.ran` - job.ran
              * `budget.warning` - budget.warning
              * `budget.exhausted` - budget.exhausted
              * `keep_warm.nudge` - keep_warm.nudge
              * `keep_warm.stopped` - keep_warm.stopped
              * `model.fallback` - model.fallback
              * `health.failing` - health.failing
              * `health.recovered` - health.recovered
              * `webhook.test` - webhook.test
            x-spec-enum-id: 97a82789b3157bfe
          description: Empty means all.
      additionalProperties: false
    PersonalFactRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        text:
          type: string
          description: Up to 200 characters.
        agent:
          type: string
          minLength: 1
          description: Without one, every agent of the tenant is told.
      required:
      - text
      additionalProperties: false
    Placeholder:
      type: object
      properties:
        name:
          type: string
        sample:
          type: string
        is_required:
          type: boolean
      required:
      - is_required
      - name
      - sample
    PriceFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        input:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
        output:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
        cache_read:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
        cache_write:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
        cache_write_1h:
          type: string
          format: decimal
          example: '1.25'
          nullable: true
      additionalProperties: false
    Prices:
      type: object
      properties:
        input:
          type: string
          format: decimal
          nullable: true
        output:
          type: string
          format: decimal
          nullable: true
        cache_read:
          type: string
          format: decimal
          nullable: true
        cache_write:
          type: string
          format: decimal
          nullable: true
        cache_write_1h:
          type: string
          format: decimal
          nullable: true
      required:
      - cache_read
      - cache_write
      - cache_write_1h
      - input
      - output
    Problem:
      type: object
      properties:
        type:
          type: string
        title:
          type: string
        status:
          type: integer
        code:
          type: string
        detail:
          type: string
        errors:
          type: array
          items:
            $ref: '#/components/schemas/FieldProblem'
      required:
      - code
      - detail
      - status
      - title
      - type
    Recall:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Message'
          description: Best first.
      required:
      - data
    Recalled:
      type: object
      properties:
        id:
          type: string
        session_id:
          type: string
      required:
      - id
      - session_id
    ReceivedMessage:
      type: object
      properties:
        id:
          type: string
        created_at:
          type: string
          format: date-time
        sender:
          allOf:
          - $ref: '#/components/schemas/Contact'
          nullable: true
        user_id:
          type: string
          nullable: true
        external_id:
          type: string
          nullable: true
        thread_id:
          type: string
          nullable: true
        text:
          type: string
        state:
          enum:
          - waiting
          - in_history
          - while_paused
          - command
          - edit
          - refused
          - cancelled
          - deleted
          type: string
          description: |-
            * `waiting` - waiting
            * `in_history` - in_history
            * `while_paused` - while_paused
            * `command` - command
            * `edit` - edit
            * `refused` - refused
            * `cancelled` - cancelled
            * `deleted` - deleted
          x-spec-enum-id: 9999c8f13208cc52
        refusal:
          type: string
          nullable: true
        explanation:
          type: string
          readOnly: true
        reply:
          type: string
          nullable: true
        notice:
          type: string
          nullable: true
        turn:
          allOf:
          - $ref: '#/components/schemas/Turn'
          nullable: true
        deliveries:
          type: array
          items:
            $ref: '#/components/schemas/Delivery'
          readOnly: true
      required:
      - created_at
      - deliveries
      - explanation
      - external_id
      - id
      - notice
      - refusal
      - reply
      - sender
      - state
      - text
      - thread_id
      - turn
      - user_id
    ReceivedMessagePage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/ReceivedMessage'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Registered:
      type: object
      properties:
        session:
          $ref: '#/components/schemas/Session'
      required:
      - session
    RegistrationRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        agent:
          type: string
          minLength: 1
          default: main
        title:
          type: string
          default: ''
          maxLength: 100
        spawned_by:
          type: string
          minLength: 1
        keep_warm:
          type: boolean
          nullable: true
        reports_cache:
          type: boolean
          default: true
      additionalProperties: false
    ReportFieldsRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        cache:
          $ref: '#/components/schemas/CacheFieldsRequest'
        submit:
          $ref: '#/components/schemas/SaidRequest'
        finish:
          $ref: '#/components/schemas/FinishRequest'
        nudge_failed:
          type: string
        compacted:
          type: boolean
        typing:
          type: boolean
        composer:
          enum:
          - empty
          - draft
          - unreadable
          type: string
          description: |-
            * `empty` - empty
            * `draft` - draft
            * `unreadable` - unreadable
          x-spec-enum-id: 33f7c3ef7d3f800d
        working:
          type: boolean
        approval_pending:
          type: boolean
        usage_limit:
          type: boolean
        automation:
          type: boolean
        exited:
          type: boolean
        idle_compaction_off:
          type: boolean
      additionalProperties: false
    ResetPolicy:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        platform:
          type: string
          nullable: true
        chat_type:
          type: string
          nullable: true
        mode:
          enum:
          - none
          - idle
          - daily
          - both
          type: string
          description: |-
            * `none` - none
            * `idle` - idle
            * `daily` - daily
            * `both` - both
          x-spec-enum-id: eaf5fbe63a126c56
        idle_minutes:
          type: integer
          maximum: 9223372036854775807
          minimum: -9223372036854775808
          format: int64
        at_hour:
          type: integer
          maximum: 9223372036854775807
          minimum: -9223372036854775808
          format: int64
        at_minute:
          type: integer
          maximum: 9223372036854775807
          minimum: -9223372036854775808
          format: int64
        timezone:
          type: string
          nullable: true
        grace_minutes:
          type: integer
          maximum: 9223372036854775807
          minimum: -9223372036854775808
          format: int64
          description: A daily reset waits until the chat has been quiet this long.
        notify:
          type: boolean
        notify_exclude_platforms:
          type: array
          items:
            type: string
        carry_over:
          type: boolean
        created_at:
          type: string
          format: date-time
          readOnly: true
      required:
      - chat_type
      - created_at
      - id
      - notify_exclude_platforms
      - platform
      - timezone
    ResetPolicyPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/ResetPolicy'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Resolved:
      type: object
      properties:
        session:
          $ref: '#/components/schemas/Session'
        sender:
          allOf:
          - $ref: '#/components/schemas/Contact'
          nullable: true
        is_new:
          type: boolean
        was_reset:
          type: boolean
        reset_reason:
          type: string
          nullable: true
        notice:
          type: string
          nullable: true
      required:
      - is_new
      - notice
      - reset_reason
      - sender
      - session
      - was_reset
    ResolvingRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        origin:
          $ref: '#/components/schemas/OriginToResolveRequest'
        sender:
          $ref: '#/components/schemas/SenderToResolveRequest'
      required:
      - origin
      additionalProperties: false
    Run:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        job_id:
          type: string
        scheduled_for:
          type: string
          format: date-time
        actor:
          type: string
          description: The schedule, or whoever ran it by hand.
          maxLength: 300
        status:
          enum:
          - running
          - succeeded
          - silent
          - failed
          - missed
          - skipped
          type: string
          description: |-
            * `running` - Running
            * `succeeded` - Succeeded
            * `silent` - Silent
            * `failed` - Failed
            * `missed` - Missed
            * `skipped` - Skipped
          x-spec-enum-id: 4415c1d90d5c8c89
        cause:
          type: string
          nullable: true
        late:
          type: boolean
        missed_count:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          description: How many more due times had passed when this run started.
        attempt_count:
          type: integer
        session_id:
          type: string
          nullable: true
        output:
          type: string
          nullable: true
        delivery_state:
          enum:
          - none
          - pending
          - sent
          - failed
          - held
          - withdrawn
          type: string
          description: |-
            * `none` - None
            * `pending` - Pending
            * `sent` - Sent
            * `failed` - Failed
            * `held` - Held
            * `withdrawn` - Withdrawn
          x-spec-enum-id: 6ccdee2b247f3ad1
        delivery_error:
          type: string
          nullable: true
        created_at:
          type: string
          format: date-time
          readOnly: true
        finished_at:
          type: string
          format: date-time
          nullable: true
      required:
      - actor
      - attempt_count
      - cause
      - created_at
      - delivery_error
      - id
      - job_id
      - output
      - scheduled_for
      - session_id
    RunPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Run'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    RunningTurn:
      type: object
      properties:
        turn:
          $ref: '#/components/schemas/Turn'
        deadline:
          type: string
          format: date-time
          nullable: true
      required:
      - deadline
      - turn
    SaidRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        text:
          type: string
          default: ''
      additionalProperties: false
    SecretRotationRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        overlap_seconds:
          type: integer
          maximum: 604800
          minimum: 0
          default: 86400
      additionalProperties: false
    SenderToResolveRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        user_id:
          type: string
        name:
          type: string
          default: ''
      required:
      - user_id
      additionalProperties: false
    SentFile:
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        is_image:
          type: boolean
          readOnly: true
        media_type:
          type: string
        size:
          type: integer
        link:
          type: string
          readOnly: true
          description: It needs no key, and expires.
      required:
      - id
      - is_image
      - link
      - media_type
      - name
      - size
    Session:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        session_key:
          type: string
          nullable: true
        origin:
          allOf:
          - $ref: '#/components/schemas/Origin'
          nullable: true
        agent:
          type: string
        owner:
          $ref: '#/components/schemas/Contact'
        title:
          type: string
          maxLength: 100
        status:
          enum:
          - empty
          - running
          - completed
          - failed
          - interrupted
          type: string
          description: |-
            * `empty` - Empty
            * `running` - Running
            * `completed` - Completed
            * `failed` - Failed
            * `interrupted` - Interrupted
          x-spec-enum-id: 74ef2579f85cd727
        parent_session_id:
          type: string
          nullable: true
        link:
          type: string
          nullable: true
        created_at:
          type: string
          format: date-time
          readOnly: true
        last_real_prompt_at:
          type: string
          format: date-time
          description: The idle reset counts from here.
        archived_at:
          type: string
          format: date-time
          nullable: true
        end_reason:
          type: string
          nullable: true
        was_auto_reset:
          type: boolean
        auto_reset_reason:
          type: string
          nullable: true
        reset_had_activity:
          type: boolean
        message_count:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          description: Includes inherited messages.
        history_removed_by:
          type: string
          nullable: true
        error_code:
          type: string
          nullable: true
        error:
          type: string
          nullable: true
        model:
          type: string
          nullable: true
          readOnly: true
          description: The vendor's id of the one that it would ask next.
        system_prompt:
          type: string
          nullable: true
          description: Replaces the agent's system prompt.
        custom_instructions:
          type: string
          nullable: true
        max_turns:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          nullable: true
        mcp_servers:
          type: array
          items:
            type: string
          nullable: true
          description: Only the names, since the rest holds secrets.
          readOnly: true
        claude_session_id:
          type: string
          nullable: true
        keep_warm:
          type: boolean
          nullable: true
          description: Unknown means the agent's default.
        input_tokens:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
        output_tokens:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
        cache_read_tokens:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
        cache_write_tokens:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
        total_tokens:
          type: integer
        tokens_estimated:
          type: boolean
          description: A back end reported no usage.
        cost:
          type: string
          nullable: true
      required:
      - agent
      - auto_reset_reason
      - claude_session_id
      - cost
      - created_at
      - custom_instructions
      - end_reason
      - error
      - error_code
      - history_removed_by
      - id
      - last_real_prompt_at
      - link
      - mcp_servers
      - model
      - origin
      - owner
      - parent_session_id
      - session_key
      - total_tokens
      - was_auto_reset
    SessionPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Session'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Staff:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        username:
          type: string
        email:
          type: string
          nullable: true
        role:
          enum:
          - viewer
          - operator
          - owner
          type: string
          x-spec-enum-id: 1677e69ee0563b77
          description: |-
            Viewers only read. Operators act on chats, users and jobs. Owners also change settings.

            * `viewer` - Viewer
            * `operator` - Operator
            * `owner` - Owner
        reads_transcripts:
          type: boolean
          description: May see, search and export what was said.
        created_at:
          type: string
          format: date-time
          readOnly: true
      required:
      - created_at
      - email
      - id
      - username
    StaffMessageRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        text:
          type: string
          default: ''
        attachments:
          type: array
          items:
            type: string
          description: Ids of uploads.
          maxItems: 10
        author:
          type: string
          default: ''
          maxLength: 64
        reply_to:
          type: string
          minLength: 1
      additionalProperties: false
    StaffMessageResult:
      type: object
      properties:
        deliveries:
          type: array
          items:
            $ref: '#/components/schemas/Delivery'
      required:
      - deliveries
    StaffPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Staff'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    StreamOptionsRequest:
      type: object
      description: Ignores unknown keys, and reads a null as a missing key.
      properties:
        include_usage:
          type: boolean
          default: false
    Tenant:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        slug:
          type: string
          pattern: ^[a-z0-9][a-z0-9_-]*$
          maxLength: 50
        name:
          type: string
          maxLength: 200
        timezone:
          type: string
          description: Such as Asia/Shanghai.
          maxLength: 64
        language:
          enum:
          - en
          - zh-hans
          type: string
          x-spec-enum-id: d4aa173befc17861
          description: |-
            The language of the notices and command replies that chat users get. Texts that you have reworded stay as they are.

            * `en` - English
            * `zh-hans` - Simplified Chinese
        currency:
          type: string
          nullable: true
        retention_days:
          type: integer
          maximum: 36500
          minimum: 1
          nullable: true
          description: Older conversations are deleted. Empty keeps them.
        ask_for_person:
          type: boolean
          title: Let chats ask for a person
          description: Users get the command /human, and agents a tool. Either pauses
            the bot in that chat and puts it in the inbox, so turn this on only if
            someone watches the inbox.
        require_second_factor:
          type: boolean
          description: Its staff must give a code from an authenticator app when they
            sign in to the admin.
        requests_per_minute:
          type: integer
          maximum: 9223372036854775807
          minimum: 1
          format: int64
          nullable: true
          description: The limit on API requests. Empty means THROUGHLINE_REQUESTS_PER_MINUTE.
        max_running_turns:
          type: integer
          maximum: 10000
          minimum: 1
          nullable: true
          description: The limit across all workers. Empty means THROUGHLINE_MAX_RUNNING_TURNS.
        created_at:
          type: string
          format: date-time
          readOnly: true
        suspended_at:
          type: string
          format: date-time
          readOnly: true
          nullable: true
        deleting_since:
          type: string
          format: date-time
          readOnly: true
          nullable: true
      required:
      - created_at
      - currency
      - deleting_since
      - id
      - slug
      - suspended_at
    TenantPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Tenant'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    TenantsUsageLine:
      type: object
      properties:
        day:
          type: string
          format: date
        agent:
          type: string
        channel:
          type: string
          nullable: true
        kind:
          type: string
        input_tokens:
          type: integer
        output_tokens:
          type: integer
        cache_read_tokens:
          type: integer
        cache_write_tokens:
          type: integer
        total_tokens:
          type: integer
        tokens_estimated:
          type: boolean
        cost:
          type: string
          nullable: true
        known_cost:
          type: string
          nullable: true
          description: Null in a total of several currencies.
        unpriced_tokens:
          type: integer
        audio_seconds:
          type: integer
        tenant:
          type: string
        currency:
          type: string
          nullable: true
      required:
      - audio_seconds
      - cache_read_tokens
      - cache_write_tokens
      - cost
      - input_tokens
      - known_cost
      - output_tokens
      - tokens_estimated
      - total_tokens
      - unpriced_tokens
    TenantsUsageLineReport:
      type: object
      properties:
        since:
          type: string
          format: date
        until:
          type: string
          format: date
        timezone:
          type: string
        currency:
          type: string
          nullable: true
        data:
          type: array
          items:
            $ref: '#/components/schemas/TenantsUsageLine'
        total:
          $ref: '#/components/schemas/TenantsUsageLine'
      required:
      - currency
      - data
      - since
      - timezone
      - total
      - until
    Text:
      type: object
      properties:
        key:
          type: string
        group:
          type: string
        when:
          type: string
        default:
          type: string
          description: In the tenant's language.
        text:
          type: string
          nullable: true
          description: Null while it is the default.
        preview:
          type: string
          description: What is in force, with sample values.
        placeholders:
          type: array
          items:
            $ref: '#/components/schemas/Placeholder'
        max_length:
          type: integer
        is_one_line:
          type: boolean
      required:
      - default
      - group
      - is_one_line
      - key
      - max_length
      - placeholders
      - preview
      - text
      - when
    TextChangesRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        texts:
          type: object
          additionalProperties:
            type: string
            nullable: true
            minLength: 1
          description: Wordings by key. Null stands for the default.
      additionalProperties: false
    TextList:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Text'
      required:
      - data
    TextPreviews:
      type: object
      properties:
        previews:
          type: object
          additionalProperties:
            type: string
      required:
      - previews
    Ticket:
      type: object
      properties:
        ticket:
          type: string
        expires_at:
          type: string
          format: date-time
      required:
      - expires_at
      - ticket
    ToolFieldsRequest:
      type: object
      description: Reads types only. Ranges and formats are the model's to check,
        for the admin as well.
      properties:
        allow:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
          nullable: true
        deny:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
          nullable: true
        approve:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
          nullable: true
        staff:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 100
          nullable: true
        timeout_seconds:
          type: integer
          nullable: true
      additionalProperties: false
    ToolLists:
      type: object
      properties:
        allow:
          type: array
          items:
            type: string
        deny:
          type: array
          items:
            type: string
        approve:
          type: array
          items:
            type: string
        staff:
          type: array
          items:
            type: string
        timeout_seconds:
          type: integer
      required:
      - allow
      - approve
      - deny
      - staff
      - timeout_seconds
    Tree:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/TreeMember'
      required:
      - data
    TreeMember:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        parent_session_id:
          type: string
          nullable: true
        link:
          type: string
          nullable: true
        title:
          type: string
          maxLength: 100
        status:
          enum:
          - empty
          - running
          - completed
          - failed
          - interrupted
          type: string
          description: |-
            * `empty` - Empty
            * `running` - Running
            * `completed` - Completed
            * `failed` - Failed
            * `interrupted` - Interrupted
          x-spec-enum-id: 74ef2579f85cd727
        created_at:
          type: string
          format: date-time
          readOnly: true
        archived_at:
          type: string
          format: date-time
          nullable: true
        end_reason:
          type: string
          nullable: true
        history_removed_by:
          type: string
          nullable: true
        depth:
          type: integer
      required:
      - created_at
      - depth
      - end_reason
      - history_removed_by
      - id
      - link
      - parent_session_id
    Turn:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        session_id:
          type: string
        kind:
          enum:
          - human
          - job
          - summary
          - keep_warm
          - transcription
          type: string
          description: |-
            * `human` - Human
            * `job` - Job
            * `summary` - Summary
            * `keep_warm` - Keep Warm
            * `transcription` - Transcription
          x-spec-enum-id: 9747a902f33a7235
        status:
          enum:
          - queued
          - running
          - completed
          - failed
          - interrupted
          type: string
          description: |-
            * `queued` - Queued
            * `running` - Running
            * `completed` - Completed
            * `failed` - Failed
            * `interrupted` - Interrupted
          x-spec-enum-id: 9563a1aa5a73f99c
        model:
          type: string
          nullable: true
        fallback:
          type: string
          nullable: true
          description: The slug of the model that answered in place of the first choice.
        fallback_cause:
          type: string
          nullable: true
          description: 'One of: unavailable, rate_limited, bad_key, no_balance, private_address,
            bad_request, known_down, warm_cache.'
        created_at:
          type: string
          format: date-time
          readOnly: true
        started_at:
          type: string
          format: date-time
          nullable: true
        finished_at:
          type: string
          format: date-time
          nullable: true
        error_code:
          type: string
          nullable: true
        error:
          type: string
          nullable: true
        cut_off:
          type: boolean
          description: The answer reached the limit on output.
        warning:
          type: string
          nullable: true
        input_tokens:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
        output_tokens:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
        cache_read_tokens:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
        cache_write_tokens:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
        total_tokens:
          type: integer
        tokens_estimated:
          type: boolean
          description: A back end reported no usage.
        cost:
          type: string
          nullable: true
        cache_misses:
          type: array
          items:
            $ref: '#/components/schemas/CacheMiss'
        cache_miss_cost:
          type: string
          nullable: true
          description: What they cost above reading the cache. Null if it is unknown.
        approval:
          allOf:
          - $ref: '#/components/schemas/Approval'
          nullable: true
          readOnly: true
          description: The one that it is waiting for.
      required:
      - approval
      - cache_miss_cost
      - cache_misses
      - cost
      - created_at
      - error
      - error_code
      - fallback
      - fallback_cause
      - id
      - model
      - session_id
      - total_tokens
      - warning
    TurnFinishRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        text:
          type: string
          default: ''
        attachments:
          type: array
          items:
            type: string
          description: Ids of uploads.
          maxItems: 10
        error:
          type: string
        usage:
          $ref: '#/components/schemas/TurnUsageRequest'
      additionalProperties: false
    TurnPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Turn'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    TurnResult:
      type: object
      properties:
        session:
          allOf:
          - $ref: '#/components/schemas/Session'
          nullable: true
        turn:
          allOf:
          - $ref: '#/components/schemas/Turn'
          nullable: true
        reply:
          type: string
          nullable: true
        attachments:
          type: array
          items:
            $ref: '#/components/schemas/SentFile'
        notice:
          type: string
          nullable: true
      required:
      - attachments
      - notice
      - reply
      - session
      - turn
    TurnStartRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        messages:
          type: array
          items:
            $ref: '#/components/schemas/AppendedMessageRequest'
          maxItems: 100
      additionalProperties: false
    TurnUsageRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        input_tokens:
          type: integer
          maximum: 100000000
          minimum: 0
          default: 0
        output_tokens:
          type: integer
          maximum: 100000000
          minimum: 0
          default: 0
        cache_read_tokens:
          type: integer
          maximum: 100000000
          minimum: 0
          default: 0
        cache_write_tokens:
          type: integer
          maximum: 100000000
          minimum: 0
          default: 0
        cache_ttl:
          enum:
          - 5m
          - 1h
          type: string
          description: |-
            * `5m` - 5m
            * `1h` - 1h
          x-spec-enum-id: da406a65f82e00e8
          default: 5m
      additionalProperties: false
    Upload:
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        media_type:
          type: string
        size:
          type: integer
        expires_at:
          type: string
          format: date-time
          readOnly: true
      required:
      - expires_at
      - id
      - media_type
      - name
      - size
    UsageFieldsRequest:
      type: object
      description: Refuses unknown keys, and reads a null as a missing key unless
        the field allows null.
      properties:
        input_tokens:
          type: integer
          maximum: 100000000
          minimum: 0
          default: 0
        output_tokens:
          type: integer
          maximum: 100000000
          minimum: 0
          default: 0
        cache_read_tokens:
          type: integer
          maximum: 100000000
          minimum: 0
          default: 0
        cache_write_tokens:
          type: integer
          maximum: 100000000
          minimum: 0
          default: 0
      additionalProperties: false
    UsageLine:
      type: object
      properties:
        day:
          type: string
          format: date
        agent:
          type: string
        channel:
          type: string
          nullable: true
        kind:
          type: string
        input_tokens:
          type: integer
        output_tokens:
          type: integer
        cache_read_tokens:
          type: integer
        cache_write_tokens:
          type: integer
        total_tokens:
          type: integer
        tokens_estimated:
          type: boolean
        cost:
          type: string
          nullable: true
        known_cost:
          type: string
        unpriced_tokens:
          type: integer
        audio_seconds:
          type: integer
      required:
      - audio_seconds
      - cache_read_tokens
      - cache_write_tokens
      - cost
      - input_tokens
      - known_cost
      - output_tokens
      - tokens_estimated
      - total_tokens
      - unpriced_tokens
    UsageLineReport:
      type: object
      properties:
        since:
          type: string
          format: date
        until:
          type: string
          format: date
        timezone:
          type: string
        currency:
          type: string
          nullable: true
        data:
          type: array
          items:
            $ref: '#/components/schemas/UsageLine'
        total:
          $ref: '#/components/schemas/UsageLine'
      required:
      - currency
      - data
      - since
      - timezone
      - total
      - until
    User:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        channel:
          type: string
        user_id:
          type: string
        name:
          type: string
          nullable: true
        contact_id:
          type: string
          description: Shared by linked users.
        own_contact_id:
          type: string
          description: Its contact_id when not linked.
        created_at:
          type: string
          format: date-time
          readOnly: true
        status:
          enum:
          - unreviewed
          - pending
          - approved
          - blocked
          type: string
          description: |-
            * `unreviewed` - Unreviewed
            * `pending` - waiting for approval
            * `approved` - Approved
            * `blocked` - Blocked
          x-spec-enum-id: 9d107b829bb4b246
        pairing_code:
          type: string
          nullable: true
          maxLength: 8
        pairing_expires_at:
          type: string
          format: date-time
          nullable: true
      required:
      - channel
      - contact_id
      - created_at
      - id
      - name
      - own_contact_id
      - user_id
    UserPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/User'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    Warming:
      type: object
      properties:
        default:
          type: boolean
        max_hours:
          type: number
          format: double
        cache_ttl:
          type: string
        policy:
          type: string
      required:
      - cache_ttl
      - default
      - max_hours
      - policy
    Webhook:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        created_at:
          type: string
          format: date-time
          readOnly: true
        destination:
          type: string
          readOnly: true
          description: The URL's scheme, host and port.
        description:
          type: string
          maxLength: 200
        event_types:
          type: array
          items:
            type: string
        with_content:
          type: boolean
          description: Its events hold what was said, since the key that set its URL
            may read that.
        enabled:
          type: boolean
        disabled_at:
          type: string
          format: date-time
          nullable: true
        disabled_reason:
          type: string
          nullable: true
        failing_since:
          type: string
          format: date-time
          nullable: true
        last_error:
          type: string
          nullable: true
        health:
          $ref: '#/components/schemas/Health'
        previous_secret_expires_at:
          type: string
          format: date-time
          nullable: true
      required:
      - created_at
      - destination
      - disabled_reason
      - enabled
      - event_types
      - health
      - id
      - last_error
    WebhookAttempt:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        created_at:
          type: string
          format: date-time
          readOnly: true
        send_id:
          type: string
        event_id:
          type: string
        outcome:
          enum:
          - unknown
          - succeeded
          - failed
          type: string
          description: |-
            * `unknown` - Unknown
            * `succeeded` - Succeeded
            * `failed` - Failed
          x-spec-enum-id: bac2d4d5b635c84a
        status:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          nullable: true
        error:
          type: string
          nullable: true
        duration_ms:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          nullable: true
      required:
      - created_at
      - error
      - event_id
      - id
      - send_id
    WebhookAttemptPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/WebhookAttempt'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    WebhookPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Webhook'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    WebhookSend:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        created_at:
          type: string
          format: date-time
          readOnly: true
        event_id:
          type: string
          maxLength: 48
        event_type:
          enum:
          - session.created
          - session.reset
          - session.archived
          - turn.requested
          - turn.finished
          - message.sent
          - message.received_while_paused
          - chat.person_requested
          - chat.person_request_ended
          - approval.requested
          - approval.decided
          - feedback.given
          - feedback.removed
          - contact.linked
          - contact.unlinked
          - delivery.failed
          - delivery.held
          - job.ran
          - budget.warning
          - budget.exhausted
          - keep_warm.nudge
          - keep_warm.stopped
          - model.fallback
          - health.failing
          - health.recovered
          - webhook.test
          type: string
          description: |-
            * `session.created` - Session Created
            * `session.reset` - Session Reset
            * `session.archived` - Session Archived
            * `turn.requested` - Turn Requested
            * `turn.finished` - Turn Finished
            * `message.sent` - Message Sent
            * `message.received_while_paused` - Message While Paused
            * `chat.person_requested` - Person Requested
            * `chat.person_request_ended` - Person Request Ended
            * `approval.requested` - Approval Requested
            * `approval.decided` - Approval Decided
            * `feedback.given` - Feedback Given
            * `feedback.removed` - Feedback Removed
            * `contact.linked` - Contact Linked
            * `contact.unlinked` - Contact Unlinked
            * `delivery.failed` - Delivery Failed
            * `delivery.held` - Delivery Held
            * `job.ran` - Job Ran
            * `budget.warning` - Budget Warning
            * `budget.exhausted` - Budget Exhausted
            * `keep_warm.nudge` - Keep Warm Nudge
            * `keep_warm.stopped` - Keep Warm Stopped
            * `model.fallback` - Model Fallback
            * `health.failing` - Health Failing
            * `health.recovered` - Health Recovered
            * `webhook.test` - Webhook Test
          x-spec-enum-id: 1ebe039011405f63
        state:
          enum:
          - pending
          - sent
          - failed
          - event_deleted
          type: string
          description: |-
            * `pending` - Pending
            * `sent` - Sent
            * `failed` - Failed
            * `event_deleted` - Event Deleted
          x-spec-enum-id: 9793be9a74fcddd9
        failures:
          type: integer
          maximum: 9223372036854775807
          minimum: 0
          format: int64
          description: Failed attempts so far, which set the next retry's delay.
        next_attempt_at:
          type: string
          format: date-time
          nullable: true
      required:
      - created_at
      - event_id
      - event_type
      - id
      - next_attempt_at
    WebhookSendPage:
      type: object
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/WebhookSend'
        has_more:
          type: boolean
        first_id:
          type: string
          nullable: true
        last_id:
          type: string
          nullable: true
      required:
      - data
      - first_id
      - has_more
      - last_id
    WebhookWithSecret:
      type: object
      properties:
        id:
          type: string
          readOnly: true
        created_at:
          type: string
          format: date-time
          readOnly: true
        destination:
          type: string
          readOnly: true
          description: The URL's scheme, host and port.
        description:
          type: string
          maxLength: 200
        event_types:
          type: array
          items:
            type: string
        with_content:
          type: boolean
          description: Its events hold what was said, since the key that set its URL
            may read that.
        enabled:
          type: boolean
        disabled_at:
          type: string
          format: date-time
          nullable: true
        disabled_reason:
          type: string
          nullable: true
        failing_since:
          type: string
          format: date-time
          nullable: true
        last_error:
          type: string
          nullable: true
        health:
          $ref: '#/components/schemas/Health'
        previous_secret_expires_at:
          type: string
          format: date-time
          nullable: true
        secret:
          type: string
      required:
      - created_at
      - destination
      - disabled_reason
      - enabled
      - event_types
      - health
      - id
      - last_error
      - secret
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
