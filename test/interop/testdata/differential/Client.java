import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;

/** Makes a call for each line of input. differential_clients_test.go gives the format. */
public class Client {
    public static void main(String[] args) throws Exception {
        var client = HttpClient.newHttpClient();
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (var line = input.readLine(); line != null; line = input.readLine()) {
            if (line.equals("disconnect")) {
                client = HttpClient.newHttpClient(); // Java 17 cannot close the old one
                System.out.println("done");
            } else {
                System.out.println(call(client, line.split(" ")).replace('\n', ' '));
            }
        }
    }

    static String call(HttpClient client, String[] words) throws InterruptedException {
        var request = HttpRequest.newBuilder(URI.create(words[1])).timeout(Duration.ofMillis(Long.parseLong(words[3])));
        if (words[0].equals("POST")) {
            request.POST(HttpRequest.BodyPublishers.ofString("x".repeat(Integer.parseInt(words[2]))));
        }
        try {
            var response = client.send(request.build(), HttpResponse.BodyHandlers.ofString());
            return response.statusCode() + " " + response.body();
        } catch (IOException | IllegalArgumentException error) {
            return "error " + error;
        }
    }
}
