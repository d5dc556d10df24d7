import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.api.transaction.CuratorOp;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.queue.SimpleDistributedQueue;
import org.apache.curator.retry.RetryOneTime;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.data.Stat;

/** The lock and queue jobs of package workload, on Curator. It answers each line of input with "ok ..." or "error ...". */
public class CuratorTrials {
    static int itemSize, backlog, takesPerTurn;

    public static void main(String[] args) throws Exception {
        itemSize = Integer.parseInt(args[0]);
        backlog = Integer.parseInt(args[1]);
        takesPerTurn = Integer.parseInt(args[2]);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        Trial trial = null;
        for (String line; (line = in.readLine()) != null; ) {
            String[] words = line.split(" ");
            try {
                String reply = "";
                switch (words[0]) {
                    case "ping" -> { }
                    case "start" -> {
                        trial = new Trial(words[1], words[3]);
                        trial.start(words[2], Integer.parseInt(words[4]), Integer.parseInt(words[5]));
                    }
                    case "turn" -> reply = Double.toString(trial.turn(Long.parseLong(words[1])));
                    case "verify" -> trial.verify();
                    case "close" -> trial.close();
                    default -> throw new IllegalArgumentException(line);
                }
                System.out.println("ok " + reply);
            } catch (Exception e) {
                System.out.println("error " + e.toString().replace('\n', ' '));
            }
        }
        System.exit(0);
    }

    /** Workers run only during a turn, as in crew.go. */
    static class Crew {
        final ExecutorService threads = Executors.newCachedThreadPool();
        final Semaphore rested = new Semaphore(0);
        volatile Exception failure;
        int parkers, parked, turns;
        long done, quota = Long.MAX_VALUE, deadline = System.nanoTime(), restedAt;

        void spawn(Callable<Void> worker) {
            threads.execute(() -> {
                try {
                    worker.call();
                } catch (Exception e) {
                    failure = e;
                    rested.release();
                }
            });
        }

        synchronized void count(int n) throws InterruptedException {
            done += n;
            long now = System.nanoTime();
            if (now - deadline < 0 && done < quota) {
                return;
            }
            if (++parked == parkers) {
                restedAt = now;
                rested.release();
            }
            for (int turn = turns; turn == turns; ) {
                wait();
            }
        }

        void check() throws Exception {
            if (failure != null) {
                throw failure;
            }
        }

        void awaitRest() throws Exception {
            rested.acquire();
            check();
        }

        double work(long nanos) throws Exception {
            long start = System.nanoTime();
            synchronized (this) {
                deadline = start + nanos;
                done = parked = 0;
                turns++;
                notifyAll();
            }
            awaitRest();
            return done * 1e9 / (restedAt - start);
        }
    }

    static class Trial {
        final String kind, path;
        final Crew crew = new Crew();
        final List<CuratorFramework> clients = new ArrayList<>();
        final AtomicBoolean held = new AtomicBoolean();
        final AtomicInteger issued = new AtomicInteger();
        final Set<Integer> waiting = ConcurrentHashMap.newKeySet();
        int contenders;

        Trial(String kind, String root) {
            this.kind = kind;
            this.path = root + "/one";
        }

        void start(String addr, int clientCount, int workers) throws Exception {
            for (int i = 0; i < clientCount; i++) {
                connect(addr);
            }
            clients.get(0).create().creatingParentsIfNeeded().forPath(path);
            crew.parkers = workers;
            for (int i = 0; i < workers; i++) {
                CuratorFramework client = clients.get(i % clientCount);
                switch (kind) {
                    case "own-locks" -> lockAlone(new InterProcessMutex(client, path + "-" + i));
                    case "hand-offs", "shared-lock" -> contend(client);
                    case "puts" -> put(new SimpleDistributedQueue(client, path));
                    case "takes" -> take(new SimpleDistributedQueue(client, path));
                    default -> throw new IllegalArgumentException("no such job: " + kind);
                }
            }
            if (kind.equals("shared-lock")) {
                contend(connect(addr));
            }
            while (children(path) < contenders) {
                crew.check();
                Thread.sleep(20);
            }
            crew.awaitRest();
        }

        CuratorFramework connect(String addr) {
            // The tracker would replace the proxy's address with the server's own.
            CuratorFramework client = CuratorFrameworkFactory.builder()
                .connectString(addr).ensembleTracker(false).retryPolicy(new RetryOneTime(100)).build();
            clients.add(client);
            client.start();
            return client;
        }

        int children(String folder) throws Exception {
            Stat stat = clients.get(0).checkExists().forPath(folder);
            return stat == null ? 0 : stat.getNumChildren();
        }

        void repeat(Callable<Void> step) {
            crew.spawn(() -> {
                for (crew.count(0); ; crew.count(1)) {
                    step.call();
                }
            });
        }

        void lockAlone(InterProcessMutex lock) {
            repeat(() -> {
                lock.acquire();
                lock.release();
                return null;
            });
        }

        void contend(CuratorFramework client) {
            InterProcessMutex lock = new InterProcessMutex(client, path);
            synchronized (crew) {
                crew.parkers = 1;
            }
            contenders++;
            crew.spawn(() -> {
                while (true) {
                    lock.acquire();
                    if (held.getAndSet(true)) {
                        throw new IllegalStateException("two workers held one lock");
                    }
                    crew.count(1);
                    held.set(false);
                    lock.release();
                }
            });
        }

        byte[] newItem() {
            int number = issued.getAndIncrement();
            waiting.add(number);
            return ByteBuffer.allocate(itemSize).putInt(number).array();
        }

        void put(SimpleDistributedQueue queue) {
            repeat(() -> {
                queue.offer(newItem());
                return null;
            });
        }

        void take(SimpleDistributedQueue queue) {
            repeat(() -> {
                int number = ByteBuffer.wrap(queue.take()).getInt();
                if (!waiting.remove(number)) {
                    throw new IllegalStateException("item " + number + " was delivered twice, or never put");
                }
                return null;
            });
        }

        double turn(long nanos) throws Exception {
            if (kind.equals("takes")) {
                crew.quota = takesPerTurn;
                topUp(clients.get(0));
            }
            return crew.work(nanos);
        }

        void topUp(CuratorFramework client) throws Exception {
            while (waiting.size() < backlog) {
                List<CuratorOp> creates = new ArrayList<>();
                while (creates.size() < 500 && waiting.size() < backlog) {
                    creates.add(client.transactionOp().create().withMode(CreateMode.PERSISTENT_SEQUENTIAL).forPath(path + "/qn-", newItem()));
                }
                client.transaction().forOperations(creates);
            }
        }

        void verify() throws Exception {
            crew.check();
            if (contenders > 0) {
                return; // each holder has checked that it was the only one
            }
            String folder = kind.equals("own-locks") ? path + "-0" : path;
            if (children(folder) != waiting.size()) {
                throw new IllegalStateException(folder + " has " + children(folder) + " children, want " + waiting.size());
            }
        }

        void close() throws Exception {
            crew.threads.shutdownNow();
            crew.threads.awaitTermination(30, TimeUnit.SECONDS);
            ExecutorService closers = Executors.newCachedThreadPool();
            clients.forEach(client -> closers.execute(client::close));
            closers.shutdown();
            closers.awaitTermination(20, TimeUnit.SECONDS);
        }
    }
}
