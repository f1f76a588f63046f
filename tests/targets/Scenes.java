import java.io.*;
import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import java.util.zip.*;

/** The scenes that the tests watch a JVM in. It obeys its input as the C targets do. */
public class Scenes {
    static class Account {}

    static volatile long progress;
    static volatile Object sink;

    interface Body {
        void run() throws Exception;
    }

    static Thread start(String name, Body body) {
        Thread thread = new Thread(() -> {
            try {
                body.run();
            } catch (Exception e) {
                e.printStackTrace();
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void awaitState(Thread thread, Thread.State state) throws Exception {
        while (thread.getState() != state) Thread.sleep(1);
    }

    static void blocked() throws Exception {
        Account account = new Account();
        ReentrantLock lock = new ReentrantLock();
        awaitState(start("holder of both locks, größer € than 15", () -> {
            synchronized (account) {
                lock.lock();
                Thread.sleep(1000000);
            }
        }), Thread.State.TIMED_WAITING);
        awaitState(start("enters", () -> {
            synchronized (account) {
                progress++;
            }
        }), Thread.State.BLOCKED);
        awaitState(start("locks", lock::lock), Thread.State.WAITING);
        awaitState(start("waits", () -> {
            Object signal = new Object();
            synchronized (signal) {
                signal.wait();
            }
        }), Thread.State.WAITING);
        awaitState(start("takes", new LinkedBlockingQueue<Object>()::take), Thread.State.WAITING);
        awaitState(start("counts", new CountDownLatch(1)::await), Thread.State.WAITING);
    }

    static void deadlock() throws Exception {
        Account account = new Account();
        ReentrantLock lock = new ReentrantLock();
        CyclicBarrier both = new CyclicBarrier(2);
        start("left", () -> {
            synchronized (account) {
                both.await();
                lock.lock();
            }
        });
        awaitState(start("right", () -> {
            lock.lock();
            both.await();
            synchronized (account) {
                progress++;
            }
        }), Thread.State.BLOCKED);
        while (!lock.hasQueuedThreads()) Thread.sleep(1);
    }

    interface Shape {
        long area(long x);
    }

    static long inner(long x) {
        return x * 31 + (x >>> 7);
    }

    static long middle(Shape shape, long x) {
        for (int i = 0; i < 3; i++) x = shape.area(x);
        return x;
    }

    static long outer(Shape[] shapes, long x) {
        for (Shape shape : shapes) x = middle(shape, x);
        return x;
    }

    /** Calls so short that most samples fall into a prologue, an epilogue or a stub. */
    static void spin() {
        Shape[] shapes = {x -> inner(x), x -> inner(x + 1), x -> inner(x + 2), x -> inner(x + 3)};
        for (long x = 0; ; progress++) x = outer(shapes, x);
    }

    static long quotient(long x) {
        try {
            return 1000 / (x & 63);
        } catch (ArithmeticException e) {
            return 0;
        }
    }

    static long left(long depth, long x) {
        return depth > 0 ? left(depth - 1, x) + 1 : quotient(x);
    }

    static long right(long depth, long x) {
        return depth > 0 ? right(depth - 1, x) + 2 : quotient(x);
    }

    /** Compiled code leaves each division by zero to the interpreter, at ever another depth. */
    static void trap() {
        for (long x = 0; ; x++) progress += (x & 64) == 0 ? left(x / 128 % 9, x) : right(x / 128 % 9, x);
    }

    /** Each runs as `Scenes$GuestN.run`, under a loader of its own, and only ever from `hostN`. */
    public static class Guest0 implements Runnable {
        Object sink = "";

        public void run() {
            for (int i = 0; i < 2000; i++) sink = "a" + sink.hashCode();
        }
    }

    public static class Guest1 implements Runnable {
        Object sink = "";

        public void run() {
            for (int i = 0; i < 2000; i++) sink = "b" + sink.hashCode();
        }
    }

    static void host0(Runnable guest) {
        for (int i = 0; i < 100; i++) guest.run();
    }

    static void host1(Runnable guest) {
        for (int i = 0; i < 100; i++) guest.run();
    }

    static void churn() throws Exception {
        URL[] here = {Scenes.class.getProtectionDomain().getCodeSource().getLocation()};
        // Not in turns, or each guest might always be given the place that it had before.
        Random random = new Random(1);
        for (int last = 0; ; ) {
            int number = random.nextInt(2);
            if (number != last) progress++;
            last = number;
            try (URLClassLoader loader = new URLClassLoader(here, null)) {
                Class<?> type = loader.loadClass("Scenes$Guest" + number);
                Runnable guest = (Runnable) type.getConstructor().newInstance();
                if (number == 0) host0(guest);
                else host1(guest);
            }
            System.gc();
        }
    }

    static void send(OutputStream socket, byte[] file) throws Exception {
        GZIPOutputStream zipped = new GZIPOutputStream(socket);
        for (int at = 0; at < file.length; at += 256, progress++) {
            for (int i = 0; i < 8; i++) sink = new byte[4096];
            zipped.write(Arrays.copyOfRange(file, at, at + 256));
        }
        zipped.finish();
    }

    static void gzip() throws Exception {
        byte[] file = new byte[1 << 20];
        Random random = new Random(1);
        for (int i = 0; i < file.length; i++) file[i] = (byte) ('a' + random.nextInt(8));
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        start("receiver", () -> {
            InputStream input = server.accept().getInputStream();
            for (byte[] buffer = new byte[8192]; input.read(buffer) > 0; ) continue;
        });
        start("sender", () -> {
            Socket socket = new Socket(server.getInetAddress(), server.getLocalPort());
            while (true) send(socket.getOutputStream(), file);
        });
    }

    /** Keeps about 50 MB. */
    static void hoard() {
        byte[][] kept = new byte[50000][];
        for (int i = 0; i < kept.length; i++) kept[i] = new byte[1000];
        sink = kept;
        System.gc();
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "blocked": blocked(); break;
            case "deadlock": deadlock(); break;
            case "spin": start("spinner", Scenes::spin); break;
            case "trap": start("trapper", Scenes::trap); break;
            case "churn": start("churner", Scenes::churn); break;
            case "hoard": break;
            default: gzip();
        }
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            if (args[0].equals("hoard")) hoard();
            System.out.println(progress);
        }
    }
}
