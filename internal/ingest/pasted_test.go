package ingest_test

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/kbal/kbal/internal/ingest"
	"github.com/kbal/kbal/internal/text/textfile"
	"github.com/kbal/kbal/pkg/cluster"
)

const logLines = `SLF4J: Class path contains multiple SLF4J bindings.
[2025-01-02 03:04:05,678] WARN [AdminClient clientId=adminclient-1] ` +
	`Bootstrap broker k1:9092 (id: -1 rack: null) disconnected (org.apache.kafka.clients.NetworkClient)
[2025-01-02 03:04:05,679] WARN Error connecting to node k9:9092 (id: 9 rack: az-x) ` +
	`(org.apache.kafka.clients.NetworkClient)
2025-01-02 03:04:05 WARN Error while fetching metadata with correlation id 3 : {orders=LEADER_NOT_AVAILABLE}
{"level":"WARN","version":1,"message":"Connection to node 2 could not be established"}
%3|1735787045.678|FAIL|rdkafka#producer-1| [thrd:k3:9092/3]: k3:9092/3: Connect to ipv4#10.0.0.3:9092 failed
1735787045 retrying in 3 s
`

var blanks = regexp.MustCompile(`\s+`)

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

// pastings change a text as saving or pasting it does.
var pastings = map[string]func(string) string{
	"byte-order mark": func(text string) string { return "\ufeff" + text },
	"CRLF":            replacing("\n", "\r\n"),
	"UTF-16": func(text string) string {
		saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().
			String(strings.ReplaceAll(text, "\n", "\r\n"))
		return saved
	},
	"one space":       replacing("\t", " "),
	"eight spaces":    replacing("\t", "        "),
	"no-break spaces": replacing("\t", "\u00a0\u00a0 "),
	"trimmed": func(text string) string {
		return regexp.MustCompile(`(?m)^[ \t]+|[ \t]+$`).ReplaceAllString(text, "")
	},
	"indented":    func(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") },
	"blank lines": replacing("\n", "\n\n \n"),
	"one line": func(text string) string {
		return strings.TrimSpace(blanks.ReplaceAllString(text, " ")) + "\n"
	},
	"upper-case ISR":   replacing("Isr: 2", "ISR: 2"),
	"log lines around": func(text string) string { return logLines + text + "\n" + logLines },
	"log lines within": replacing("\n", "\n"+logLines),
	"code fence":       func(text string) string { return "Here it is:\n```\n" + text + "\n```\nThanks\n" },
	"colours": func(text string) string {
		return strings.ReplaceAll(text, "Topic", "\x1b[01;31m\x1b[KTopic\x1b[m\x1b[K") + "\x1b]0;ops@k1\a$ "
	},
	"twice": func(text string) string { return text + "\n" + text },
	"prompts": func(text string) string {
		return "ops@k1:~$ bin/kafka-topics.sh --bootstrap-server k1:9092 --describe | grep -v 'Topic: x'\n" +
			text + "ops@k1:~$ "
	},
}

func pasted(t *testing.T, input ingest.Input, paste func(string) string) ingest.Input {
	t.Helper()
	text, err := textfile.Decode([]byte(paste(string(input.Text))))
	if err != nil {
		t.Fatal(err)
	}
	return ingest.Input{Name: input.Name, Text: text}
}

func TestPastedTextReadsAsTheOriginal(t *testing.T) {
	for _, c := range expected(t).Cases {
		want, wantWarnings := mustRead(t, ingest.Hints{}, c.inputs(t)...)
		for name, paste := range pastings {
			t.Run(strings.Join(c.Files, "+")+"/"+name, func(t *testing.T) {
				inputs := c.inputs(t)
				for i := range inputs {
					inputs[i] = pasted(t, inputs[i], paste)
				}
				got, warnings := mustRead(t, ingest.Hints{}, inputs...)
				same(t, "snapshot", got, want)
				if name == "twice" {
					return
				}
				same(t, "warnings", warnings, wantWarnings)
				if c.Proposed != nil {
					same(t, "proposal", targets(t, inputs[0]), c.Proposed)
				}
			})
		}
	}
}

func TestOwnFilesReadAsTheOriginal(t *testing.T) {
	want, _ := mustRead(t, ingest.Hints{},
		sample(t, "4.4.0/dead-topics.txt"), sample(t, "4.4.0/dead-log-dirs.txt"), sample(t, "4.4.0/dead-endpoints.txt"))
	var saved bytes.Buffer
	if err := want.Write(&saved); err != nil {
		t.Fatal(err)
	}
	for name, paste := range pastings {
		if name == "log lines within" || name == "twice" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			got, warnings := mustRead(t, ingest.Hints{}, pasted(t, text(saved.String()), paste))
			same(t, "snapshot", got, want)
			same(t, "warnings", warnings, nil)
			plan := pasted(t, text("{\"version\":1,\n\t"+
				"\"partitions\":[{\"topic\":\"a\",\"partition\":0,\"replicas\":[2,1]}]}\n"), paste)
			same(t, "plan", targets(t, plan), map[string][]int32{"a-0": {2, 1}})
			list := text("{\"topics\":[\n\t{\"topic\":\"b\"},{\"topic\":\"a\"},{\"topic\":\"b\"}]}\n")
			topics, err := ingest.Topics(pasted(t, list, paste))
			same(t, "error", err, nil)
			same(t, "topics", topics, []string{"b", "a"})
		})
	}
}

func TestFilesMergeInAnyOrderAndAsOneText(t *testing.T) {
	for _, c := range expected(t).Cases {
		if len(c.Files) == 1 {
			continue
		}
		t.Run(strings.Join(c.Files, "+"), func(t *testing.T) {
			inputs := c.inputs(t)
			want, _ := mustRead(t, ingest.Hints{}, inputs...)
			for range 2 {
				slices.Reverse(inputs)
				var joined []byte
				for _, input := range inputs {
					joined = append(joined, input.Text...)
				}
				apart, _ := mustRead(t, ingest.Hints{}, inputs...)
				together, _ := mustRead(t, ingest.Hints{}, text(string(joined)))
				same(t, "as files", apart, want)
				same(t, "as one text", together, want)
			}
		})
	}
}

// The one cut that leaves no trace is between two topics of kafka-topics, which prints no total.
func TestTextCutAtAnyByteIsNeverTakenInSilence(t *testing.T) {
	for _, name := range []string{
		"4.4.0/moving-topics.txt", "4.4.0/dead-topics.txt", "2.8.2/moving-topics.txt", "2.8.2/dead-topics-zk.txt",
		"4.4.0/dead-kcat.txt", "2.8.2/dead-kcat.txt", "4.4.0/dead-kcat.json",
	} {
		whole := sample(t, name).Text
		want, _ := mustRead(t, ingest.Hints{}, sample(t, name))
		for end := range whole {
			got, warnings, err := ingest.Snapshot([]ingest.Input{{Name: name, Text: whole[:end]}}, ingest.Hints{})
			if err != nil || len(warnings) > 0 {
				continue
			}
			rest := bytes.TrimSpace(whole[end:])
			betweenTopics := len(rest) == 0 || regexp.MustCompile(`^Topic: \S+\tTopicId`).Match(rest)
			// A list that kbal does not keep may lose its end unseen.
			withinLastKnownELR := regexp.MustCompile(`LastKnownElr: ?$`).Match(whole[:end])
			intact := !slices.ContainsFunc(got.Topics, func(topic cluster.Topic) bool {
				return !cmp.Equal(got.PartitionsOf(topic.Name), want.PartitionsOf(topic.Name), ignoreOffline)
			})
			if !intact || (!betweenTopics && !withinLastKnownELR) || (strings.Contains(name, "kcat") && len(rest) > 0) {
				t.Errorf("%s, cut after %q, reads with no warning", name, whole[max(0, end-40):end])
			}
		}
	}
}

func TestTextThatLostItsBeginningIsPartial(t *testing.T) {
	for _, name := range []string{"4.4.0/healthy-topics.txt", "4.4.0/healthy-kcat.txt"} {
		lines := strings.SplitAfter(string(sample(t, name).Text), "\n")
		for first := 1; first < len(lines)-1; first++ {
			if !strings.Contains(lines[first], "eader") {
				continue
			}
			got, warnings, err := ingest.Snapshot([]ingest.Input{text(strings.Join(lines[first:], ""))}, ingest.Hints{})
			if err == nil && (!got.Partial || len(warnings) == 0) {
				t.Errorf("%s from line %d reads as a whole cluster", name, first+1)
			}
		}
	}
}

func TestCutBrokerListsNeverKillABrokerInSilence(t *testing.T) {
	topics := sample(t, "4.4.0/healthy-topics.txt")
	for _, name := range []string{"4.4.0/healthy-endpoints.txt", "2.8.2/healthy-api-versions.txt"} {
		whole := sample(t, name).Text
		for end := 0; end < len(whole); end += 1 + len(whole)/1000 {
			got, warnings, err := ingest.Snapshot([]ingest.Input{topics, {Name: name, Text: whole[:end]}}, ingest.Hints{})
			if err != nil {
				continue
			}
			unracked := slices.ContainsFunc(got.Brokers, func(b cluster.Broker) bool { return b.Rack == "" })
			if len(liveBrokers(got)) != 4 || (unracked && len(warnings) == 0) {
				t.Errorf("%s, cut after %q, gives %+v and the warnings %q", name, whole[max(0, end-40):end], got.Brokers, warnings)
			}
		}
	}
}

func TestBrokersOutOfReachAreKnownInEveryForm(t *testing.T) {
	const partitions = `"partitions":[{"topic":"a","partition":0,"replicas":[1,2],"leader":1,"isr":[1,2]}]}`
	for text, want := range map[string]cluster.Broker{
		`{"version":1,"brokers":[{"id":1},{"id":2,"unresponsive":true}],` + partitions: {ID: 2, Unresponsive: true},
		`{"version":1,"brokers":[{"id":1},{"id":2,"unlisted":true}],` + partitions:     {ID: 2, Unlisted: true},
		`{"version":1,"brokers":[{"id":1}],` + partitions:                              {ID: 2, Unlisted: true},
		"Metadata for all topics (from broker 1: k1:9092/1):\n 1 brokers:\n  broker 1 at k1:9092\n 1 topics:\n" +
			"  topic \"a\" with 1 partitions:\n    partition 0, leader 1, replicas: 1,2, isrs: 1,2\n": {ID: 2, Unlisted: true},
	} {
		input := ingest.Input{Name: "input", Text: []byte(text)}
		for _, input := range []ingest.Input{input, pasted(t, input, pastings["code fence"])} {
			s, _, err := ingest.Snapshot([]ingest.Input{input}, ingest.Hints{})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, *s.Broker(2)); diff != "" || s.Partitions[0].Offline != nil {
				t.Errorf("%s: offline %v; %s", input.Text, s.Partitions[0].Offline, diff)
			}
		}
	}
}
