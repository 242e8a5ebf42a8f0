//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/kafka"
	"github.com/kbal/kbal/internal/kafka/auth"
	kafkastore "github.com/kbal/kbal/internal/kafka/store"
)

// grant allows a user operations, written as in the docs, on the resources of acl.
func (s securedCluster) grant(user, operations string, acl *kadm.ACLBuilder) {
	s.t.Helper()
	if operations == "" {
		return
	}
	var parsed []kadm.ACLOperation
	for name := range strings.SplitSeq(operations, ", ") {
		operation, err := kmsg.ParseACLOperation(name)
		must(s.t, err)
		parsed = append(parsed, operation)
	}
	created, err := s.adm.CreateACLs(s.t.Context(), acl.Allow("User:"+user).Operations(parsed...))
	must(s.t, err)
	for _, result := range created {
		must(s.t, result.Err)
	}
}

func literalACL() *kadm.ACLBuilder { return kadm.NewACLs().ResourcePatternType(kadm.ACLPatternLiteral) }

// asUser grants rights on the cluster and on all topics and groups. It returns an operator with
// that login, and the plan in reassign.json that swaps the brokers of a new topic named after the user.
func (s securedCluster) asUser(user, onCluster, onTopics, onGroups string) *operator {
	s.t.Helper()
	s.grant(user, onCluster, literalACL().Clusters())
	s.grant(user, onTopics, literalACL().Topics("*"))
	s.grant(user, onGroups, literalACL().Groups("*"))
	// Brokers apply metadata in order, so one that lists the topic has applied the grants.
	s.createTopic(user, [][]int32{{1}, {2}})
	kbal := s.operatorFor(connection{clearListener, plainLogin(user)})
	kbal.write("reassign.json", planOf(user, [][]int32{{2}, {1}}))
	return kbal
}

// aclRow matches a row of the table of ACLs in the docs.
var aclRow = regexp.MustCompile("(?m)^\\| (`.*`) \\| ((?:Describe|Alter).*?) ?\\| (.*?) ?\\| (.*?) ?\\|$")

func testDocumentedACLs(t *testing.T, s securedCluster) {
	rows := aclRow.FindAllStringSubmatch(readFile(t, filepath.Join(repository, "docs", "security.md")), -1)
	if len(rows) < 3 {
		t.Fatalf("the docs have %d rows of ACLs", len(rows))
	}
	for i, row := range rows {
		user := fmt.Sprint("row", i)
		kbal := s.asUser(user, row[2], row[3], row[4])
		for command := range strings.SplitSeq(strings.ReplaceAll(row[1], "`", ""), ", ") {
			s.exercise(kbal, user, command)
		}
	}

	last := rows[len(rows)-1]
	kbal := s.asUser("keeper", last[2], last[3], last[4]).withEnv("KBAL_STATE=kafka")
	t.Log(kbal.run("execute").wantExit(2).wantOutput("kbal-", "kafka-acls"))
	s.grant("keeper", "Read", literalACL().Groups(kafkastore.LockGroup))
	s.createTopic("granted-group", [][]int32{{1}})
	refusal := kbal.run("execute").wantExit(2).wantOutput(kafkastore.StateTopic)
	// The command in the hint must be enough to grant the missing rights.
	_, flags, _ := strings.Cut(refusal.stderr, "grant it with kafka-acls")
	s.tool("acls", strings.Fields(strings.Replace(flags, "NAME", "keeper", 1))...).wantExit(0)
	s.createTopic("granted-topics", [][]int32{{1}})
	s.exercise(kbal, "keeper", "execute")
	s.exercise(kbal, "keeper", "auto")
	kbal.ok("state", "copy", "--to", "copy")
}

// exercise has a command do its real work on the user's topic, and requires that no right is missed on the way.
func (s securedCluster) exercise(kbal *operator, topic, command string) {
	s.t.Helper()
	var r result
	switch command {
	case "execute":
		records := s.produce(topic, 10, 1000)
		// A range reads the offsets of replicated topics.
		s.createTopic("replicated", [][]int32{{1, 2}})
		if r = kbal.ok("execute", "--throttle", "50MB..100MB"); strings.Contains(r.stderr, "cannot be read") {
			s.t.Error(r)
		}
		s.deleteTopic("replicated")
		s.awaitLists(topic, [][]int32{{2}, {1}})
		s.checkRecords(records)
	case "cancel":
		s.fill(topic, heldBytes)
		kbal.write("held.json", planOf(topic, [][]int32{{2, 1}}))
		held := kbal.start("execute", "held.json", "--throttle", holdingRate)
		s.awaitMoving(1)
		kbal.ok("throttle", "2B")
		held.kill()
		r = kbal.ok("cancel")
		s.awaitLists(topic, [][]int32{{2}, {1}})
		kbal.ok("resume")
	case "auto":
		// The new order leaves auto a preferred leader to elect.
		s.reassign(topic, [][]int32{{1, 2}})
		s.awaitLists(topic, [][]int32{{1, 2}})
		r = kbal.ok("auto")
		s.awaitEveryBroker("an election", func(v view) error {
			if p := v.topics[topic][0]; p.leader != 1 {
				return fmt.Errorf("the partition is %+v", p)
			}
			return nil
		})
	case "rollback":
		// Without a history there is nothing to undo, so another principal makes one in the same folder.
		kbal.withEnv("KBAL_SASL_USERNAME=ops", "KBAL_SASL_PASSWORD="+opsPassword).ok("execute")
		r = kbal.ok("rollback").wantOutput(topic)
		kbal.write("back.json", r.stdout)
		kbal.ok("execute", "--dry-run", "back.json")
	case "maintenance":
		kbal.ok("maintenance", "start", "1", "--allow-downtime", "*")
		r = kbal.ok("maintenance", "end", "1")
	case "snapshot":
		r = kbal.ok("snapshot").wantOutput(`"size_bytes"`, `"min_isr"`, `"voters"`)
	default:
		r = kbal.ok(command)
	}
	if strings.Contains(r.stderr, "not allowed") || strings.Contains(r.stderr, "may not") {
		s.t.Errorf("a right is missing: %v", r)
	}
	wantNoSecret(kbal, r)
	s.awaitThrottles(nil)
}

func testTooFewRights(t *testing.T, s securedCluster) {
	for _, few := range []struct{ user, onCluster, lacking string }{
		{"onlooker", "Describe, DescribeConfigs", "lacks Alter on the cluster"},
		{"mover", "Alter, DescribeConfigs", "lacks AlterConfigs on the cluster"},
	} {
		kbal := s.asUser(few.user, few.onCluster, "Describe, DescribeConfigs", "")
		kbal.ok("describe").wantOutput(few.user)
		kbal.ok("plan")
		t.Log(kbal.run("execute").wantExit(2).wantOutput(few.lacking, "kafka-acls"))
		lists, moving, throttles := s.replicas(few.user), s.moving(), s.throttles()
		if !slices.EqualFunc(lists, [][]int32{{1}, {2}}, slices.Equal) || len(moving)+len(throttles) > 0 {
			t.Errorf("the lists are %v, the moves %v and the throttles %v", lists, moving, throttles)
		}
	}

	s.grant("narrow", "Describe, DescribeConfigs", literalACL().Topics("narrow"))
	snapshot := s.asUser("narrow", "Describe, DescribeConfigs", "", "").ok("snapshot").wantOutput(`"narrow"`)
	if !regexp.MustCompile(`"partial": ?true`).MatchString(snapshot.stdout) {
		t.Errorf("hidden topics go unmarked in %v", snapshot)
	}

	s.grant("no-configs", "Describe", literalACL().Topics("*"))
	for unseen, kbal := range map[string]*operator{
		"the topics that this principal may not describe": s.operatorFor(connection{clearListener, plainLogin("narrow")}),
		"the min.insync.replicas of topics":               s.asUser("no-configs", "Alter", "", ""),
	} {
		const all = "--allow-downtime=*"
		t.Log(kbal.run("check", "--without", "1", all).wantExit(4).wantOutput("cannot see " + unseen))
		kbal.run("maintenance", "start", "1", all).wantExit(4).wantOutput("cannot see " + unseen)
		kbal.run("roll", "--exec", "true", all).wantExit(4).wantOutput("cannot see " + unseen)
	}

	s.grant("drainer", "Describe, AlterConfigs", literalACL().Topics("drainer"))
	kbal := s.asUser("drainer", "Alter, AlterConfigs", "", "")
	kbal.write("reassign.json", kbal.ok("plan", "--remove-brokers", "2").stdout)
	kbal.run("execute").wantExit(4).wantOutput("may not be empty")
	t.Log(kbal.run("verify").wantExit(4).wantOutput("Broker 2 may not be empty"))
	t.Log(kbal.run("brokers", "--unregister", "7").wantExit(2).wantOutput("may not be empty", "--topic '*'"))
	for user, want := range map[string]bool{"drainer": false, "onlooker": true} {
		if sees, err := s.connectAs(user).SeesEveryTopic(t.Context()); err != nil || sees != want {
			t.Errorf("%s sees every topic: %v, with the error %v", user, sees, err)
		}
	}
}

func (s securedCluster) connectAs(user string) *kafka.Client {
	s.t.Helper()
	source, err := auth.Read(config.Security{CommandConfig: newOperator(s.t).write("client.properties", plainLogin(user))})
	must(s.t, err)
	profile, err := source.Profile()
	must(s.t, err)
	client, err := kafka.Connect(s.t.Context(), kafka.Options{Bootstrap: []string{s.at(clearListener)}, Access: profile})
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func plainLogin(user string) string {
	return "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n" +
		"sasl.username=" + user + "\nsasl.password=" + secretMark
}
