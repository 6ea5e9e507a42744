# A small Ruby service on the official image, with no flag or gem. It forks a worker, which a thread of
# the first process keeps busy.
#
#   kubectl apply -f manifests/examples/ruby.yaml
#   kubectl kiln top deploy/ruby-shop
apiVersion: v1
kind: ConfigMap
metadata:
  name: ruby-shop
data:
  shop.rb: |
    require "erb"
    require "json"
    require "socket"

    class Catalogue
      PAGE = ERB.new("<% items.each do |item| %><li><%= ERB::Util.h(item.to_json) %><% end %>")

      def self.stock(count)
        new(Array.new(count) { { name: "item-#{rand(1_000_000)}", cents: rand(9999) } })
      end

      def initialize(items) = @items = items
      def sorted = @items.sort_by { |item| item[:name] }
      def bargains = sorted.select { |item| item[:cents] < 999 }
      def render = PAGE.result_with_hash(items: bargains)
    end

    def serve(client)
      nil while (line = client.gets) && line != "\r\n"
      client.write("HTTP/1.0 200 OK\r\n\r\n", Catalogue.stock(3000).render)
    rescue SystemCallError
      nil
    ensure
      client.close
    end

    server = TCPServer.new(8080)
    worker = fork { loop { serve(server.accept) } }
    Thread.new do
      loop do
        TCPSocket.open("127.0.0.1", 8080) { |shop| shop.write("GET / HTTP/1.0\r\n\r\n") && shop.read }
        sleep 0.05
      end
    end
    Process.wait(worker)
---
apiVersion: v1
kind: Service
metadata:
  name: ruby-shop
spec:
  selector: {app: ruby-shop}
  ports: [{port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ruby-shop
spec:
  selector:
    matchLabels: {app: ruby-shop}
  template:
    metadata:
      labels: {app: ruby-shop, app.kubernetes.io/version: "1.0"}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shop
          image: docker.io/library/ruby:3.4-slim
          command: [ruby, /app/shop.rb]
          volumeMounts: [{name: app, mountPath: /app}]
          resources:
            requests: {cpu: 50m, memory: 48Mi}
            limits: {cpu: 250m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: app
          configMap: {name: ruby-shop}
