# Usage: ruby tour.rb EXTENSION_FOLDER. Goes through some places for a debugger. Before each, it
# calls getppid.

require "#{ARGV[0]}/native"

module Tour
  def self.leaf(n) = n + 1
  def self.inner(n) = leaf(n) + [n].hash % 2
  def self.outer(n) = Native.respond_to?(:generated) ? Native.generated { n } : inner(n)
  def self.round = Native.call { outer(1) }
  def self.stop = Process.ppid
end

class Heap
  def self.collect = GC.start(immediate_sweep: true)
end

Native.call { Native.each([1]) { Tour.stop } } # in an extension
Fiber.new { Tour.stop }.resume # in a fiber

50.times { Tour.round } # warming up
Tour.stop
Tour.round # compiled

Tour.stop
Heap.collect # collecting

Thread.new { Tour.stop }.join # in a thread
