# Usage: ruby shapes.rb SHAPE [ARGUMENT...]. Runs for ever with one shape of stack.
# Tests find lines by their comments. One that a thread stays on has its whole loop.

module Burner
  def burn(rounds = -1)
    rounds -= 1 until rounds == 0 # burning
  end
end

module Shop
  class Cart
    include Burner

    def self.open(&block)
      new(&block) # constructing
    end

    def initialize
      yield self # yielding
    end

    def total(depth)
      return [1].each { |_| [2].each { |_| checked } } if depth.zero? # iterating

      total(depth - 1) # recursing
    end

    def checked
      "abc" =~ /b/ # which displaces the frame's method
      Integer("x")
    rescue ArgumentError
      discount # handling
    end

    define_method(:discount) { Class.new { include Burner; def go = burn(100_000) }.new.go } # defining
  end
end

include Burner

def nested
  loop { Shop::Cart.open { |cart| cart.total(2) } } # nesting
end

def long
  source = "def lengthy(x)\n#{"x = x + 1 + x * 0\n" * 700}burn\nend"
  Object.class_eval(source, "lengthy.rb", 1)
  lengthy(0)
end

def callback(extension)
  Native.each([1]) { Native.burn(extension) } # in callback
end

def mixed(folder)
  require "#{folder}/native"
  loop { Native.call { callback(1_000_000) } } # calling native
end

def loading(folder)
  Object.const_set(:Native, Module.new)
  def Native.singleton_method_added(name) = name == :call && Object.new.burn # hooked
  require "#{folder}/native" # loading
end

def first_thread = loop { burn(10_000) }
def second_thread = loop { burn(10_000) }

def threads
  [Thread.new { first_thread }, Thread.new { second_thread }].each(&:join)
end

def fibers
  first = Fiber.new { loop { Fiber.yield(first_fiber) } }
  second = Enumerator.new { |out| loop { out << second_fiber } }
  loop { [first.resume, second.next] }
end

def first_fiber = burn(100_000)
def second_fiber = burn(100_000)

def ractors
  Warning[:experimental] = false
  Ractor.new { first_thread }
  Ractor.new { second_thread }
  sleep
end

def worker(parent)
  burn(100_000) while Process.ppid == parent # working
end

def forking
  parent = Process.pid
  Process.wait(fork { worker(parent) }) # forking
end

def recurse(depth)
  depth.zero? ? burn : recurse(depth - 1) # going down
end

def deep(depth) = recurse(Integer(depth))

def call_even(object, name) = object.send(name)
def call_odd(object, name) = object.send(name)

# Each class and method is freed before the next is made, and some are moved meanwhile.
def regenerate
  (0..).each do |index|
    eval("class Made#{index}; def made_#{index} = 1.times { burn(60_000) }; end", TOPLEVEL_BINDING, "made_#{index}.rb")
    object = Object.const_get("Made#{index}").new
    2.times do
      index.even? ? call_even(object, "made_#{index}") : call_odd(object, "made_#{index}")
      GC.compact if index % 7 == 0
    end
    Object.send(:remove_const, "Made#{index}")
    GC.start
  end
end

# The same again, with one name for all. Some methods grow old first, and the others die young.
def redefine
  (0..).each do |index|
    Object.class_eval("def again = burn(60_000)", "made_#{index}.rb")
    ages = index % 6 < 3
    4.times { GC.start(full_mark: false) } if ages
    index.even? ? call_even(self, :again) : call_odd(self, :again)
    Object.remove_method(:again)
    GC.start(full_mark: ages)
  end
end

def collect
  $kept = Array.new(100_000) { +"kept" }
  loop { GC.start } # collecting
end

def bystander(extension)
  require "#{extension}/native"
  Thread.new { Native.burn_unlocked }
  collect
end

def nap = sleep # napping
def wait_for(queue) = queue.pop # popping

def waiting
  Thread.new { wait_for(Queue.new) }
  Thread.new { nap }
  puts "ready"
  $stdout.flush
  $stdin.read # reading
end

# Each method is made far in memory from the last, as those of a large application are.
def scattered(depth)
  $kept = Array.new(Integer(depth)) do |n|
    eval("class Step#{n}; def go = #{n.zero? ? 'waiting' : "Step#{n - 1}.new.go"}; end", TOPLEVEL_BINDING, "step.rb")
    Array.new(300) { |size| ["x" * size * 3, Object.new, Class.new] }
  end
  Object.const_get("Step#{Integer(depth) - 1}").new.go
end

send(*ARGV) # starting
