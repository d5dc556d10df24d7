import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.leader.LeaderSelector;
import org.apache.curator.framework.recipes.leader.LeaderSelectorListenerAdapter;
import org.apache.curator.framework.recipes.leader.Participant;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.Revoker;
import org.apache.curator.retry.RetryNTimes;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.details.JsonInstanceSerializer;

/** Curator behind the line protocol that process.go describes. */
public final class CuratorDriver {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);

    private final CuratorFramework client;
    private final ExecutorService pool = Executors.newCachedThreadPool();
    private final Map<String, Contender> contenders = new HashMap<>();
    private final Map<String, ServiceDiscovery<Object>> discoveries = new HashMap<>();

    private CuratorDriver(CuratorFramework client) {
        this.client = client;
    }

    public static void main(String[] args) throws Exception {
        try (CuratorFramework client = CuratorFrameworkFactory.builder().connectString(args[0])
                .ensembleTracker(false) // it would dial the addresses inside the containers
                .retryPolicy(new RetryNTimes(10, 100)).build()) {
            client.start();
            client.blockUntilConnected();
            CuratorDriver driver = new CuratorDriver(client);
            BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
            for (String line; (line = in.readLine()) != null; ) {
                List<String> request = List.of(JSON.readValue(line, String[].class));
                driver.dispatch(request.get(0), request.get(1), request.subList(2, request.size()));
            }
        }
        System.exit(0);
    }

    private void dispatch(String number, String verb, List<String> args) {
        switch (verb) {
            case "acquire" -> {
                Contender contender = new Contender();
                contenders.put(args.get(0), contender);
                answer(contender.thread, number, () -> contender.acquire(args.get(1), args.get(2), args.get(3)));
            }
            case "release" -> {
                Contender contender = contenders.remove(args.get(0));
                answer(contender.thread, number, contender::release);
                contender.thread.shutdown();
            }
            case "await-revocation" -> answer(pool, number, contenders.get(args.get(0)).revoked::get);
            default -> answer(pool, number, () -> call(verb, args));
        }
    }

    private static void answer(Executor executor, String number, Callable<Collection<String>> work) {
        executor.execute(() -> {
            List<String> reply = new ArrayList<>(List.of(number, ""));
            try {
                reply.addAll(work.call());
            } catch (Exception e) {
                reply.set(1, e.toString());
            }
            OUT.println(JSON.valueToTree(reply).toString());
        });
    }

    private Collection<String> call(String verb, List<String> args) throws Exception {
        String path = args.isEmpty() ? "/" : args.get(0);
        switch (verb) {
            case "ping" -> client.checkExists().forPath(path);
            case "revoke" -> Revoker.attemptRevoke(client, path);
            case "create" -> client.create().creatingParentsIfNeeded().forPath(path, bytes(args));
            case "set" -> client.setData().forPath(path, bytes(args));
            case "delete" -> client.delete().forPath(path);
            case "get" -> {
                byte[] data = client.getData().forPath(path);
                return data == null ? List.of() : List.of(new String(data, UTF_8));
            }
            case "children" -> {
                return client.getChildren().forPath(path).stream().sorted().toList();
            }
            case "contenders" -> {
                Collection<Participant> participants = args.get(1).equals("latch")
                        ? new LeaderLatch(client, path).getParticipants()
                        : selector(path, new CountDownLatch(0), new CountDownLatch(0)).getParticipants();
                return participants.stream().map(Participant::getId).toList();
            }
            case "register" -> discovery(path).registerService(instance(args.get(1)));
            case "update" -> discovery(path).updateService(instance(args.get(1)));
            case "unregister" -> discovery(path).unregisterService(instance(args.get(1)));
            case "services" -> {
                return reader(path).queryForNames().stream().sorted().toList();
            }
            case "instances" -> {
                return reader(path).queryForInstances(args.get(1)).stream()
                        .map(i -> i.getName() + " " + i.getId() + " " + i.getAddress() + " " + i.getPort()
                                + " " + i.getServiceType() + " " + i.isEnabled())
                        .sorted().toList();
            }
            default -> throw new IllegalArgumentException("unknown verb");
        }
        return List.of();
    }

    /** Without a second argument the node's data is null. */
    private static byte[] bytes(List<String> args) {
        return args.size() > 1 ? args.get(1).getBytes(UTF_8) : null;
    }

    private record Described(String name, String id, String address, int port, Map<String, Object> payload, boolean disabled) {}

    private static ServiceInstance<Object> instance(String json) throws Exception {
        Described d = JSON.readValue(json, Described.class);
        return ServiceInstance.builder().name(d.name).id(d.id).address(d.address).port(d.port)
                .payload(d.payload).enabled(!d.disabled).build();
    }

    private ServiceDiscovery<Object> reader(String base) {
        return ServiceDiscoveryBuilder.builder(Object.class).client(client).basePath(base).build();
    }

    private synchronized ServiceDiscovery<Object> discovery(String base) throws Exception {
        if (!discoveries.containsKey(base)) {
            // The default serializer leaves "enabled" out.
            discoveries.put(base, ServiceDiscoveryBuilder.builder(Object.class).client(client).basePath(base)
                    .serializer(new JsonInstanceSerializer<>(Object.class, false)).build());
            discoveries.get(base).start();
        }
        return discoveries.get(base);
    }

    private LeaderSelector selector(String path, CountDownLatch elected, CountDownLatch resign) {
        return new LeaderSelector(client, path, new LeaderSelectorListenerAdapter() {
            @Override
            public void takeLeadership(CuratorFramework unused) throws InterruptedException {
                elected.countDown();
                resign.await();
            }
        });
    }

    /** One attempt at a lock or the lead. A Curator lock belongs to the thread that took it. */
    private final class Contender {
        final ExecutorService thread = Executors.newSingleThreadExecutor();
        final CompletableFuture<Collection<String>> revoked = new CompletableFuture<>();
        private AutoCloseable held = () -> {};

        Collection<String> acquire(String kind, String path, String id) throws Exception {
            byte[] data = id.getBytes(UTF_8);
            switch (kind) {
                case "mutex" -> lock(new InterProcessMutex(client, path) {
                    @Override
                    protected byte[] getLockNodeBytes() {
                        return data;
                    }
                });
                case "revocable" -> {
                    InterProcessMutex mutex = new InterProcessMutex(client, path);
                    mutex.makeRevocable(unused -> revoked.complete(List.of()));
                    lock(mutex);
                }
                case "read" -> lock(new InterProcessReadWriteLock(client, path, data).readLock());
                case "write" -> lock(new InterProcessReadWriteLock(client, path, data).writeLock());
                case "latch" -> {
                    LeaderLatch latch = new LeaderLatch(client, path, id);
                    latch.start();
                    latch.await();
                    held = latch;
                }
                case "election" -> {
                    CountDownLatch elected = new CountDownLatch(1);
                    LeaderSelector selector = selector(path, elected, new CountDownLatch(1));
                    selector.setId(id);
                    selector.start();
                    elected.await();
                    held = selector;
                }
                default -> throw new IllegalArgumentException("unknown class");
            }
            return List.of();
        }

        private void lock(InterProcessMutex mutex) throws Exception {
            mutex.acquire();
            held = mutex::release;
        }

        Collection<String> release() throws Exception {
            held.close();
            return List.of();
        }
    }
}
