import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.metadata.placement.UsableBroker;
import org.apache.kafka.tools.reassign.ReassignPartitionsCommand;

/**
 * Prints how many replicas "kafka-reassign-partitions --generate" would move. It calls the tool's
 * own placement on a kbal snapshot, so it needs no cluster. Arguments: the snapshot's file, then
 * the ids of any brokers to leave out.
 */
public class Generate {
    @SuppressWarnings("unchecked")
    public static void main(String[] args) throws Exception {
        JsonNode snapshot = new ObjectMapper().readTree(new File(args[0]));
        List<String> leftOut = List.of(args).subList(1, args.length);
        List<UsableBroker> brokers = new ArrayList<>();
        for (JsonNode broker : snapshot.get("brokers")) {
            if (!leftOut.contains(broker.get("id").asText())) {
                Optional<String> rack = Optional.ofNullable(broker.get("rack")).map(JsonNode::asText);
                brokers.add(new UsableBroker(broker.get("id").asInt(), rack, false));
            }
        }
        Map<TopicPartition, List<Integer>> current = new HashMap<>();
        for (JsonNode partition : snapshot.get("partitions")) {
            List<Integer> replicas = new ArrayList<>();
            partition.get("replicas").forEach(id -> replicas.add(id.asInt()));
            current.put(new TopicPartition(partition.get("topic").asText(), partition.get("partition").asInt()), replicas);
        }

        Method place = ReassignPartitionsCommand.class.getDeclaredMethod("calculateAssignment", Map.class, List.class);
        place.setAccessible(true);
        var proposed = (Map<TopicPartition, List<Integer>>) place.invoke(null, current, brokers);
        long moves = 0;
        for (var entry : proposed.entrySet()) {
            moves += entry.getValue().stream().filter(id -> !current.get(entry.getKey()).contains(id)).count();
        }
        System.out.println(moves);
    }
}
