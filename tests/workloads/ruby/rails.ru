# A shop in Rails: each request to / queries a database, and renders a page and its JSON.
# /start and /stop run stackprof in the worker that answers them.

require "rails"
require "action_controller/railtie"
require "active_record/railtie"
require "stackprof"

ENV["DATABASE_URL"] = "sqlite3:/tmp/shop.db"

class Shop < Rails::Application
  config.root = "/tmp"
  config.eager_load = true
  config.secret_key_base = "none"
  config.logger = Logger.new(File::NULL)
  config.hosts.clear
end
Shop.initialize!

Shop.routes.draw do
  root "orders#index"
  resources :orders
  get "start" => "orders#start"
  get "stop" => "orders#stop"
end

ActiveRecord::Schema.verbose = false
ActiveRecord::Schema.define do
  create_table(:customers, force: true) { |t| t.string :name }
  create_table :orders, force: true do |t|
    t.references :customer
    t.decimal :total
    t.timestamps
  end
end

class Customer < ActiveRecord::Base
  has_many :orders
end

class Order < ActiveRecord::Base
  belongs_to :customer
end

20.times do |n|
  customer = Customer.create!(name: "Customer <#{n}>")
  5.times { |k| customer.orders.create!(total: n * 10.5 + k) }
end

class OrdersController < ActionController::Base
  PAGE = <<~ERB.freeze
    <% @orders.each do |order| %>
      <li><%= link_to order.customer.name, order_path(order) %> <%= number_to_currency order.total %>
    <% end %>
    <script><%= raw @orders.first(5).to_json %></script>
  ERB

  def index
    @orders = Order.includes(:customer).where(total: rand(100)..).order(:total).limit(20)
    render inline: PAGE
  end

  def start = render(plain: StackProf.start(mode: :cpu, interval: 4000))

  def stop
    StackProf.stop
    render json: StackProf.results[:frames].values.map { |frame| frame.values_at(:name, :file, :samples) }
  end
end

run Shop
