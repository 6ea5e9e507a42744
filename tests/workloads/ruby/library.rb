# Runs the standard library for ever. At each SIGUSR1 it prints its own backtrace as JSON, and
# before that spends some CPU time in a method that has the signal's number in its name.

require "json"

LIBRARIES = %w[erb optparse pp set time uri tsort shellwords delegate forwardable].freeze
PAGE = "<% rows.each do |row| %><li><%= ERB::Util.h(row.pretty_inspect) %></li><% end %>".freeze

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def parse(words)
  OptionParser.new do |parser|
    parser.on("-n", "--number N", Integer)
    parser.on("--list A,B", Array)
  end.then { |parser| [parser.parse(words), parser.help] }
rescue OptionParser::ParseError => e
  e.message
end

def work(round)
  rows = Array.new(5) { |n| { id: n, tags: Set[n, round], at: Time.parse("2020-0#{n + 1}-02 03:04") } }
  ERB.new(PAGE).result(binding)
  ["-n 3 --list a,b rest", "--wrong"].each { |line| parse(line.shellsplit) }
  TSort.strongly_connected_components(->(&each) { 9.times(&each) }, ->(n, &each) { each.call(n * 2 % 9) })
  SimpleDelegator.new(URI.join("http://shop.test/a/b", "../c?round=#{round}")).normalize
  %w[1.2.3 2.0.a 1.10].map { |text| Gem::Version.new("#{text}.#{round}") }.sort
  load $LOAD_PATH.resolve_feature_path("ipaddr").last, true if round % 20 == 0
end

stops = 0
trap("USR1") do
  places = caller_locations.reverse.map { |place| [place.label, place.path, place.lineno] }
  stops += 1
  Object.class_eval("def stop_#{stops}(time) = (nil until cpu_time > time)")
  send("stop_#{stops}", cpu_time + 0.004)
  $stdout.syswrite("#{JSON.generate(places)}\n")
  Process.ppid # for a debugger
end

LIBRARIES.each { |name| require name }
work(0) # which loads the rest
$stdout.syswrite("ready\n")
Process.ppid
(0..).each { |round| work(round) }
