# Draws docs/range.svg from a trace of BenchmarkRange:
#   gnuplot -c scripts/range.gnuplot TRACE > docs/range.svg
set terminal svg size 760,480 dynamic font "sans-serif,13" background "white"
set datafile columnheaders
set multiplot layout 2,1 margins 0.11,0.98,0.13,0.97 spacing 0.04
set grid ytics linecolor "#dddddd"
set key top right samplen 2
set xrange [0:*] noextend
stats ARG1 using ($2 > 0 ? $1 : NaN) name "slow" nooutput
set object rectangle from slow_min, graph 0 to slow_max, graph 1 behind fillstyle solid noborder fillcolor "#eeeeee"

set format x ""
set ylabel "MB/s"
set yrange [0:14]
set label 1 "links of 4 MB/s" at (slow_min + slow_max) / 2, graph 0.92 center
plot ARG1 using 1:3 with steps linewidth 1.5 linecolor "#0072b2" title "receiver's throttle", \
    ARG1 using 1:6 with steps linewidth 1.5 dashtype 2 linecolor "#cc79a7" title "lowest sender's", \
    ARG1 using 1:4 with lines linewidth 2 linecolor "#009e73" title "copied, mean of 12 s"

set format x "%g"
set xlabel "seconds since the start of kbal execute"
set ylabel "ms"
set yrange [0:*]
unset label 1
plot ARG1 using 1:5 with lines linewidth 2 linecolor "#d55e00" title "producer's latency, mean of 4 s"
unset multiplot
