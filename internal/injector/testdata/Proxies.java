import java.net.InetSocketAddress;
import java.net.ProxySelector;
import java.net.URI;

// Prints the host of the proxy that the JVM would use for each URL.
class Proxies {
    public static void main(String[] urls) {
        for (String url : urls) {
            var proxy = (InetSocketAddress) ProxySelector.getDefault().select(URI.create(url)).get(0).address();
            System.out.print((proxy == null ? "direct" : proxy.getHostString()) + " ");
        }
    }
}
