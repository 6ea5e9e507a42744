require "sinatra/base"

class Store < Sinatra::Base
  get("/") { total.to_s }

  def total = (1..200_000).sum { |n| n % 7 }
end

run Store
