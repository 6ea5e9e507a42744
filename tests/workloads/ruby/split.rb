# Spends 70% of its time in heavy and 30% in light, until it is killed: split.rb cpu|wall
#
# With cpu it computes, and with wall it sleeps. It prints a line once it has started.

class Split
  def initialize(kind) = @kind = kind
  def cpu(units) = (units * 10).times { |n| n * n }
  def wall(units) = sleep(units / 1e6)
  def heavy(unit) = send(@kind, 7 * unit)
  def light(unit) = send(@kind, 3 * unit)

  # Rounds vary in length, so that they cannot keep step with a sampling timer.
  def run
    $stdout.syswrite("started\n")
    (0..).each do |serial|
      unit = 5000 + serial * 2_654_435_761 % 10_000
      heavy(unit)
      light(unit)
    end
  end
end

Split.new(ARGV[0]).run
